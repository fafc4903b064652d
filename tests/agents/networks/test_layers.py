import itertools
import os
import pickle
import platform
import subprocess
import sys

import numpy as np
import pytest

from marblegym.agents.networks.layers import ReluNetwork

SIZES = [(33, 70, 64, 131), (5, 1), (130, 3, 200)]


def random_network(sizes):
    generator, weights = np.random.default_rng(0), {}
    for depth, (inputs, outputs) in enumerate(itertools.pairwise(sizes)):
        weights[f"net.{depth}.weight"] = generator.standard_normal((outputs, inputs), np.float32)
        weights[f"net.{depth}.bias"] = generator.standard_normal(outputs, np.float32)
    inputs = generator.integers(0, 3, (150, sizes[0]), np.int8)
    return ReluNetwork(weights, "net", sizes[0], sizes[-1]), inputs


def in_the_fixed_order(network, signal):
    for weight, bias in network.layers:
        products = [np.float32(signal[index]) * weight[index] for index in np.flatnonzero(signal > 0)]
        signal = bias
        while len(products) >= 4:
            a, b, c, d, *products = products
            signal = signal + ((a + b) + (c + d))
        signal = sum(products, signal)
    return signal


@pytest.mark.parametrize("sizes", SIZES)
def test_every_row_is_added_up_in_the_fixed_order(sizes):
    network, inputs = random_network(sizes)
    np.testing.assert_array_equal(network(inputs), [in_the_fixed_order(network, row) for row in inputs])


def test_masks_leave_the_legal_outputs_and_those_after_them():
    network, inputs = random_network(SIZES[0])
    masks = (np.random.default_rng(0).random((len(inputs), 130)) < 0.01).astype(np.int8)
    expected = network(inputs)
    expected[:, :130][masks == 0] = -np.inf
    np.testing.assert_array_equal(network(inputs, masks), expected)


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="it names an x86 processor")
def test_a_used_network_gives_the_same_outputs_on_a_processor_with_narrow_registers(tmp_path):
    network, inputs = random_network(SIZES[0])
    outputs = network(inputs)
    program = (
        "import pickle, sys; network, inputs = pickle.load(sys.stdin.buffer); "
        "sys.stdout.buffer.write(network(inputs).tobytes())"
    )
    narrow = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": "", "NUMBA_CACHE_DIR": str(tmp_path)}
    answer = subprocess.check_output(
        [sys.executable, "-c", program], input=pickle.dumps((network, inputs)), env=os.environ | narrow
    )
    assert answer == outputs.tobytes()
