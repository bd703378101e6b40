import gc
import weakref

import pytest
import torch
from kernel_cases import assert_near, every_dtype, recording, recordings, spherical_map
from torch.autograd import forward_ad

import legacy_nn
from legacy_nn import nn, ops
from legacy_nn.kernels.spherical_passes import checked_plan

OPS = {"conv": ops.spherical_conv, "deconv": ops.spherical_deconv}
LAYERS = {"conv": nn.SphericalConvolution, "deconv": nn.SphericalDeconvolution}
both_kinds = pytest.mark.parametrize("kind", OPS)


def problem(kind, device, children=30, parents=8, inputs=4, outputs=8, filters=3, dtype=torch.float32):
    rows = (children, parents) if kind == "conv" else (parents, children)
    shapes = (rows[0], inputs), (filters, outputs, inputs), (outputs,), (rows[1], outputs)
    tensors = [torch.randn(shape).to(device, dtype) for shape in shapes]
    return *tensors, spherical_map(kind, children, parents, filters).to(device)


def expected(kind, x, filter, bias, grad, map):
    """The output and its three gradients in float64, one filter at a time."""
    x, filter, bias, grad = (tensor.detach().double() for tensor in (x, filter, bias, grad))
    map = torch.as_tensor(map).long().to(x.device)
    y, grad_x, grad_filter = bias.repeat(len(grad), 1), torch.zeros_like(x), torch.zeros_like(filter)
    for f in range(len(filter)):
        s, _, d, n = map[map[:, 1] == f].T
        share = 1 / n[:, None].double() if kind == "conv" else 1
        y.index_add_(0, d, share * x[s] @ filter[f].T)
        grad_x.index_add_(0, s, share * grad[d] @ filter[f])
        grad_filter[f] = (share * grad[d]).T @ x[s]
    return y, grad_x, grad_filter, grad.sum(0)


def computed(kind, x, filter, bias, grad, map):
    leaves = [tensor.detach().requires_grad_() for tensor in (x, filter, bias)]
    y = OPS[kind](*leaves, map)
    return y, *torch.autograd.grad(y, leaves, grad)


def assert_all_near(got, wanted, tolerance=1e-5):
    for one, other in zip(got, wanted, strict=True):
        assert_near(one, other, tolerance)


def assert_right(kind, *arguments, tolerance=1e-5):
    assert_all_near(computed(kind, *arguments), expected(kind, *arguments), tolerance)


@pytest.mark.parametrize("name", recordings("spherical_*"))
def test_matches_the_original(name, device):
    z = recording(name, device)
    leaves = {f"grad_{key}": z[key].requires_grad_() for key in ("input", "filter", "bias") if key in z}
    operation = getattr(ops, name.split(".")[0])
    y = operation(z["input"], z["filter"], z.get("bias"), *([z["map"]] if "map" in z else []))
    gradients = torch.autograd.grad(y, list(leaves.values()), z["grad_output"])
    assert_all_near([y, *gradients], [z[key] for key in ("output", *leaves)])


@both_kinds
@pytest.mark.parametrize(
    "sizes",
    [(1, 2, 1, 1, 1), (256, 50, 16, 128, 1), (700, 90, 132, 260, 3), (700, 3, 131, 129, 2), (300, 900, 20, 7, 400)],
    ids=str,
)
def test_permuted_children_and_childless_parents(kind, sizes, device):
    assert_right(kind, *problem(kind, device, *sizes))


@both_kinds
def test_strided_and_misaligned_tensors(kind, device):
    *tensors, map = problem(kind, device)
    assert_right(kind, *(torch.stack([t, t], -1)[..., 0] for t in (*tensors, map)))
    assert_right(kind, *(torch.cat([t.new_zeros(1), t.flatten()])[1:].view(t.shape) for t in tensors), map)


@both_kinds
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(torch.float64, 1e-14), (torch.float16, 1e-3), (torch.bfloat16, 8e-3)]
)
def test_number_types(kind, dtype, tolerance, device):
    for sizes in (), (700, 90, 131, 129, 2), (701, 91, 128, 192, 3):
        arguments = problem(kind, device, *sizes, dtype=dtype)
        assert {result.dtype for result in computed(kind, *arguments)} == {dtype}
        assert_right(kind, *arguments, tolerance=tolerance)


@pytest.mark.gpu
@both_kinds
def test_tf32_is_used_when_asked_for(kind):
    arguments = problem(kind, "cuda", 700, 90, 132, 260, 3)
    precise = computed(kind, *arguments)
    torch.backends.cuda.matmul.allow_tf32 = True
    assert_right(kind, *arguments, tolerance=1e-3)
    assert not torch.equal(computed(kind, *arguments)[0], precise[0])


@both_kinds
@pytest.mark.parametrize("which", range(3))
def test_one_gradient_alone(kind, which, device):
    *leaves, grad, map = problem(kind, device)
    leaves[which].requires_grad_()
    found = torch.autograd.grad(OPS[kind](*leaves, map), leaves[which], grad)
    assert_all_near(found, [expected(kind, *leaves, grad, map)[1 + which]])


@both_kinds
def test_second_derivative(kind, device):
    x, filter, bias, grad, map = problem(kind, device)
    (grad_x,) = torch.autograd.grad(
        OPS[kind](x.requires_grad_(), filter.requires_grad_(), bias, map), x, grad, create_graph=True
    )
    probe = torch.randn_like(x)
    assert_all_near(torch.autograd.grad(grad_x, filter, probe), [expected(kind, probe, filter, bias, grad, map)[2]])


@both_kinds
def test_forward_mode_and_vmap(kind, device):
    x, filter, bias, grad, map = problem(kind, device)
    y = expected(kind, x, filter, bias, grad, map)[0]
    with forward_ad.dual_level():
        tangent = forward_ad.unpack_dual(OPS[kind](forward_ad.make_dual(x, x), filter, bias, map)).tangent
    mapped = torch.vmap(lambda one: OPS[kind](one, filter, bias, map))(x[None])
    assert_all_near([tangent, mapped[0]], [y - bias, y])


@every_dtype
def test_a_nan_reaches_its_parent_alone(dtype, device):
    x, filter, bias, _, map = problem("conv", device, dtype=dtype)
    x[map[0, 0], 1] = x.new_zeros(()) / 0  # A GPU sets every bit of the NaN that it computes.
    spoiled = ops.spherical_conv(x, filter, bias, map).isnan().any(1)
    assert spoiled.nonzero().flatten().tolist() == [map[0, 2]]


def test_parents_adds_childless_rows(device):
    x, filter, bias, _, map = problem("conv", device)
    assert torch.equal(ops.spherical_conv(x, filter, bias, map, parents=10)[8:], bias.expand(2, -1))
    with pytest.raises(IndexError, match=r"output row 7, which is outside 0\.\.6"):
        ops.spherical_conv(x, filter, bias, map, parents=7)


@both_kinds
def test_no_children(kind, device):
    x, filter, bias, grad, map = problem(kind, device)
    y, *gradients = computed(kind, x[:0] if kind == "conv" else x, filter, bias, grad[:0], map[:0])
    assert y.shape == (0, 8)
    assert not any(gradient.any() for gradient in gradients)


@both_kinds
@pytest.mark.parametrize(("column", "value"), [(0, -1), (0, 30), (1, -1), (1, 3), (2, -1), (2, 2**32 + 1)])
def test_index_out_of_range(kind, column, value, device):
    x, filter, bias, _, map = problem(kind, device)
    map = map.long()
    map[5, column] = value
    with pytest.raises(IndexError, match=f"row 5 of the map names [a-z ]+ {value},"):
        OPS[kind](x, filter, bias, map)


def test_bad_arguments(device):
    x, filter, bias, _, map = problem("conv", device)
    twice, miscounted = map.clone(), map.clone()
    twice[9, 0] = twice[4, 0]
    miscounted[6, 3] += 1
    for message, arguments in {
        "row 4 of the map names child": (x, filter, bias, twice),
        "row 6 of the map says that parent": (x, filter, bias, miscounted),
        "one for each of the 29 input rows": (x[1:], filter, bias, map),
        r"shape \(children, 4\)": (x, filter, bias, map.T),
        "integers, not torch.float32": (x, filter, bias, map.float()),
        "integers, not list": (x, filter, bias, map.tolist()),
        "input has 3 features": (x[:, 1:], filter, bias, map),
        "filter must have 3 dimensions": (x, filter[0], bias, map),
        "bias must have shape": (x, filter, bias[:1], map),
        "torch.float64": (x.double(), filter, bias, map),
    }.items():
        with pytest.raises((ValueError, TypeError), match=message):
            ops.spherical_conv(*arguments)


def test_plan_lives_as_long_as_its_map(device):
    x, filter, bias, _, map = problem("conv", device)
    plan = weakref.ref(checked_plan(x, filter, bias, map, True, None))
    assert checked_plan(x, filter, bias, map, True, None) is plan()
    del map
    gc.collect()
    assert plan() is None


@pytest.mark.parametrize("form", ["tensor", "array", "shared with an array", "inference tensor"])
def test_map_edited_in_place(form, device):
    x, filter, bias, grad, map = problem("conv", device)
    with torch.inference_mode(form == "inference tensor"):
        map = edited = map.clone()
        if "array" in form:
            edited = map.cpu().numpy()
            map = edited if form == "array" else torch.from_numpy(edited)
        for _ in range(2):
            assert_all_near(
                [ops.spherical_conv(x, filter, bias, map)], expected("conv", x, filter, bias, grad, map)[:1]
            )
            edited[:, 1] = (edited[:, 1] + 1) % 3


def test_backward_uses_the_map_of_its_forward(device):
    x, filter, bias, grad, map = problem("conv", device)
    with torch.inference_mode():
        ops.spherical_conv(x, filter, bias, map)
    wanted = expected("conv", x, filter, bias, grad, map)[1:2]
    y = ops.spherical_conv(x.requires_grad_(), filter, bias, map)
    map[:, 1] = 0
    assert_all_near(torch.autograd.grad(y, x, grad), wanted)


@both_kinds
def test_compiles_whole(kind):
    x, filter, bias, grad, map = problem(kind, "cpu")
    compiled = torch.compile(OPS[kind], fullgraph=True, backend="eager")
    y = compiled(x, filter, bias, map, *([8] if kind == "conv" else []))
    assert_all_near([y], expected(kind, x, filter, bias, grad, map)[:1])


@both_kinds
@pytest.mark.parametrize("own_map", [True, False])
def test_layers(kind, own_map, device, tmp_path):
    x, _, _, grad, map = problem(kind, device)
    legacy_nn.save(tmp_path / "layer.t7", LAYERS[kind](4, 8, 3, map.cpu().numpy() if own_map else None))
    layer = legacy_nn.load(tmp_path / "layer.t7", device=device)
    input = x if own_map else [x, map]
    y, grad_x, grad_filter, grad_bias = expected(kind, x, layer.weight, layer.bias, grad, map)
    assert_all_near([layer.forward(input), layer.formula()(input)], [y, y])
    with torch.inference_mode():
        gradInput = layer.backward(input, grad, 0.5)
    layer.accGradParameters(input, grad)
    found = [gradInput if own_map else gradInput[0], layer.gradWeight, layer.gradBias]
    assert_all_near(found, [grad_x, 1.5 * grad_filter, 1.5 * grad_bias])
    with pytest.raises(Exception, match="gradOutput must have shape"):
        layer.backward(input, grad[1:])


def test_fully_connected_layer(device):
    layer, x = nn.SphericalFullyConnected(4, 3).to(device), torch.randn(5, 4, device=device)
    assert torch.equal(layer.forward(x), ops.spherical_fc(x, layer.weight, layer.bias))


@pytest.mark.gpu
@both_kinds
@pytest.mark.parametrize(
    "sizes", [(262144, 58000, 128, 128, 49), (200000, 3, 8, 8, 1), (500, 99, 4096, 64, 2)], ids=str
)
def test_long_sums_are_accurate_and_repeatable(kind, sizes):
    *tensors, map = problem(kind, "cuda", *sizes)
    for arguments in tensors, [tensor.abs() for tensor in tensors]:  # Terms of one sign show a biased rounding.
        assert_right(kind, *arguments, map, tolerance=3e-6)
    assert all(
        torch.equal(*pair) for pair in zip(*(computed(kind, *tensors, map.clone()) for _ in range(2)), strict=True)
    )


@pytest.mark.gpu
@both_kinds
def test_replays_in_a_cuda_graph(kind):
    arguments = problem(kind, "cuda")
    computed(kind, *arguments)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        results = computed(kind, *arguments)
    arguments[0].normal_()
    graph.replay()
    assert_all_near(results, expected(kind, *arguments))
