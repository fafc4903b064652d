"""Writing a network as one ONNX file."""
