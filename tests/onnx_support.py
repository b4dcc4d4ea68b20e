"""ONNX graphs written node by node, as another framework's exporter might."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

node = helper.make_node
FREE = {"xs": ["b", "n", 1], "ys": ["b", "n"]}


def constant(name, values):
    return numpy_helper.from_array(np.asarray(values), name)


def graph(nodes, inputs, output, constants=(), kind=TensorProto.FLOAT):
    inputs = [helper.make_tensor_value_info(name, kind, shape) for name, shape in inputs.items()]
    outputs = [helper.make_tensor_value_info(output, kind, None)]
    return helper.make_graph(nodes, "model", inputs, outputs, constants)


def model(nodes, inputs=FREE, constants=(), domains=(), functions=(), kind=TensorProto.FLOAT):
    opsets = [helper.make_opsetid("", 18), *(helper.make_opsetid(name, 1) for name in domains)]
    whole = graph(nodes, inputs, "out", constants, kind)
    found = helper.make_model(whole, opset_imports=opsets, ir_version=9, functions=functions)
    return found.SerializeToString()


def earlier_sum(inputs=FREE, after=None, constants=(), exclusive=1, **options):
    """Output i is a tenth of the sum of the labels before i, so every entry of J is 0.1."""
    nodes = [
        node("CumSum", ["ys", "axis"], ["sum"], exclusive=exclusive),
        node("Mul", ["sum", "tenth"], ["fit"]),
        *(after or [node("Identity", ["fit"], ["out"])]),
    ]
    constants = [constant("axis", 1), constant("tenth", np.float32(0.1)), *constants]
    return model(nodes, inputs, constants, **options)
