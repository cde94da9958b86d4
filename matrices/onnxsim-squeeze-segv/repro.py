"""Simplify a valid model: two Squeeze nodes in a row, neither with `axes`."""

import onnx
import onnxsim
from onnx import TensorProto, helper

graph = helper.make_graph(
    [helper.make_node("Squeeze", ["x"], ["s"]), helper.make_node("Squeeze", ["s"], ["y"])],
    "two_squeezes",
    [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 3, 1])],
    [helper.make_tensor_value_info("y", TensorProto.FLOAT, [3])],
)
model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)])
model.ir_version = 7  # the default follows the installed onnx, which would be a second variable
onnx.checker.check_model(model)

simplified, ok = onnxsim.simplify(model)
assert ok, "onnxsim says the simplified model differs"
