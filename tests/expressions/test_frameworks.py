"""JAX and PyTorch, both ways. Each framework's gradient is compared with a finite difference or our own."""

import importlib
import importlib.util
import types

import numpy as np
import pytest
import support
from support import assert_close

import lqcd
from lqcd import GaugeField, MatrixField, SpinorField


def with_jax(device):
    support.require(importlib.util.find_spec("jax"), "JAX")
    jax = importlib.import_module("jax")
    jax.config.update("jax_enable_x64", True)

    def gradients(function, *arrays):
        return [np.conj(g) for g in jax.grad(function, tuple(range(len(arrays))))(*arrays)]

    return types.SimpleNamespace(
        bridge=lqcd.jax,
        np=jax.numpy,
        array=jax.numpy.asarray,
        gradients=gradients,
        on_gpu=lambda array: isinstance(array, jax.core.Tracer) or array.device.platform == "gpu",
    )


def with_torch(device):
    torch = pytest.importorskip("torch")

    def gradients(function, *tensors):
        variables = [tensor.clone().requires_grad_() for tensor in tensors]
        return [g.cpu().resolve_conj().numpy() for g in torch.autograd.grad(function(*variables), variables)]

    return types.SimpleNamespace(
        bridge=lqcd.torch,
        np=torch,
        array=lambda array: torch.tensor(np.array(array), device=device),
        gradients=gradients,
        on_gpu=lambda tensor: tensor.is_cuda,
    )


@pytest.fixture(params=[with_jax, with_torch], ids=["jax", "torch"])
def framework(request, lattice, interpreted, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    return request.param(lattice.device)


def slope(function, step=1e-4):
    return (8 * (function(step) - function(-step)) - function(2 * step) + function(-2 * step)) / (12 * step)


def test_our_function_of_numbers_fields_and_arrays(framework, lattice):
    def ours(parameters, links, psi):
        U = GaugeField.from_array(lattice, links).stout(parameters["rho"])
        chi = U[0] @ SpinorField.from_array(lattice, psi).shift(0)
        return {"loops": np.stack([U.plaquette().total, U.link_trace()]), "spinor": chi * parameters["z"]}

    def loss(result, xp):
        assert xp is np or lattice.device == "cpu" or framework.on_gpu(result["spinor"])
        return (result["loops"] ** 2).sum() + xp.sin(result["spinor"] / 4).imag.mean()

    def unfused(rho, z, links, psi):
        result = ours({"rho": rho, "z": z}, links, psi)
        return loss(result | {"spinor": result["spinor"].to_array()}, np)

    def wrapped(rho, z, links, psi):
        return loss(framework.bridge.function(ours)({"rho": rho, "z": z}, links, psi), framework.np)

    values = [0.1, 0.3 + 0.4j, support.links_array(lattice.extents), support.spinor_array(lattice.extents)]
    arrays = [framework.array(value) for value in values]
    assert float(wrapped(*arrays)) == pytest.approx(unfused(*values), rel=1e-12)
    for i, gradient in enumerate(framework.gradients(wrapped, *arrays)):
        change = support.noise(*np.shape(values[i]), seed=i) if i else 1.0
        expected = slope(
            lambda h, i=i, change=change: unfused(*values[:i], values[i] + h * change, *values[i + 1 :])
        )
        assert np.vdot(gradient, change).real == pytest.approx(expected, rel=1e-7)


def test_their_function_in_an_action(framework, lattice):
    xp, U = framework.np, support.make_links(lattice)

    def theirs(traces, links, plaquette, *, power):
        assert isinstance(power, int)
        return xp.tanh(traces.real) * traces, (links * links.conj() * links).real.mean() * plaquette**power

    def mixed(U):
        weights, number = framework.bridge.step(theirs)(U[1].trace(), U, U.plaquette().total, power=2)
        return (weights * U[2]).trace().sum().real + 100 * number

    def ours(U):
        traces = U[1].trace()
        tanh = 1 - 2 / ((2 * traces.real).exp() + 1)
        cubes = lqcd.einsum("mab,mab,mab->", U, U[:].conj(), U).sum().real / (36 * lattice.volume)
        return (tanh * traces * U[2]).trace().sum().real + 100 * cubes * U.plaquette().total ** 2

    assert mixed(U) == pytest.approx(ours(U), rel=1e-12)
    assert_close(lqcd.Action(mixed).force(U), lqcd.Action(ours).force(U), 1e-12)


test_their_function_in_an_action = pytest.mark.split(test_their_function_in_an_action)


def test_jax_can_compile_and_map_around_ours(lattice, interpreted):
    with_jax(lattice.device)
    jax, U = importlib.import_module("jax"), support.make_links(lattice)

    def smeared(rho):
        return U.stout(rho).plaquette().total

    gradients = jax.jit(jax.vmap(jax.grad(lqcd.jax.function(smeared))))(np.array([0.05, 0.1]))
    assert_close(np.asarray(gradients), np.array([lqcd.grad(smeared)(rho) for rho in (0.05, 0.1)]))


def test_an_array_with_site_axes_must_become_a_field(framework, lattice):
    links = framework.array(support.links_array(lattice.extents))
    with pytest.raises(TypeError, match=r"GaugeField.from_array\(lattice, array\)"):
        framework.bridge.function(lambda U: U.plaquette().total)(links)
    with pytest.raises(ValueError, match="shape ends in"):
        framework.bridge.function(lambda m: MatrixField.from_array(lqcd.Lattice((2, 2, 2, 2)), m))(links)
