"""Files for other tools: a network as ONNX, and positions with exact labels."""
