"""One `Evaluator` for each format of network, and the one agent that plays them all.

A format is one file: `policy_file`, `onnx_model`, `sb3_model` or `torch_module`. A user's function is in
`agent`, with what the formats share.
"""
