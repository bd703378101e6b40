"""How the release of nn is decided, kept and reported. tests/test_parity.py compares the numbers."""

import io
import pickle
import warnings

import pytest
import torch
from locations import RECORDED
from making import chain
from torch.testing import assert_close
from typer.testing import CliRunner

import legacy_nn
from legacy_nn import AssumptionWarning, nn
from legacy_nn.cli.app import app
from legacy_nn.t7.reader import read

OLD = RECORDED / "old-releases"
pytestmark = pytest.mark.filterwarnings("error::legacy_nn.AssumptionWarning")


def saved(value):
    file = io.BytesIO()
    legacy_nn.save(file, value)
    return io.BytesIO(file.getvalue())


def from_torch7(value, without=""):
    """A file of `value` as Torch7 would write it, less some fields."""
    contents = read(saved(value))
    for item in contents.objects:
        for name in ("oldMaths", *without.split()):
            vars(item).pop(name, None)
    return saved(contents.values[0])


@pytest.mark.parametrize("path", sorted(OLD.glob("*.t7")), ids=lambda path: path.stem)
def test_a_file_that_shows_its_release_gives_no_warning(path):
    recording = legacy_nn.load(path)
    recording["model"].forward(recording["input"], *([recording["target"]] if "target" in recording else []))


@pytest.mark.parametrize(
    "name",
    ["2014-07.Mul.flattens_image.used", "2015-02.View.one_image.used", "2016-08.SpatialUpSamplingBilinear.image.used"],
)
def test_the_decision_outlives_the_buffers_that_showed_it(name):
    recording = legacy_nn.load(OLD / f"{name}.t7")
    model = pickle.loads(pickle.dumps(recording["model"].clearState().clone()))
    with pytest.warns(UserWarning, match="the last Torch7 would compute otherwise"):
        file = saved(model)
    assert_close(legacy_nn.load(file).forward(recording["input"]), recording["output"])


def test_saving_is_silent_where_the_last_torch7_agrees():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        legacy_nn.load(saved(chain(nn.SpatialUpSamplingBilinear(2), nn.Sqrt(0.1), nn.PReLU(2))))
        saved(legacy_nn.load(OLD / "2015-02.SpatialLPPooling.l2.batch.t7"))


def test_a_view_that_never_ran_is_saved_without_buffers_of_a_guessed_type():
    view = read(saved(legacy_nn.load(OLD / "2015-06.View.never_run.t7")["model"])).values[0]
    assert not vars(view).keys() & {"output", "gradInput"}


def upsampling():
    return from_torch7(chain(nn.SpatialUpSamplingBilinear(2), nn.Tanh(), nn.SpatialUpSamplingBilinear(2)))


def test_an_open_question_is_raised_once_and_names_its_layers():
    with pytest.warns(AssumptionWarning, match="nn.SpatialUpSamplingBilinear at 1, 3 .*release=") as caught:
        assert legacy_nn.load(upsampling()).forward(torch.ones(1, 2, 2)).shape == (1, 8, 8)
    assert len(caught) == 1


@pytest.mark.parametrize(("release", "size"), [("2016-08", 5), ("2016-10-01", 5), ("2017", 8), ("last", 8)])
def test_the_user_can_name_the_release(release, size):
    assert legacy_nn.load(upsampling(), release=release).forward(torch.ones(1, 2, 2)).shape == (1, size, size)


def test_the_command_takes_the_release(tmp_path):
    (tmp_path / "model.t7").write_bytes(upsampling().getvalue())
    legacy_nn.save(tmp_path / "x.t7", torch.ones(1, 2, 2))
    arguments = ["run", tmp_path / "model.t7", tmp_path / "x.t7", "-o", tmp_path / "y.t7", "--release", "2016-08"]
    assert CliRunner().invoke(app, list(map(str, arguments))).exit_code == 0
    assert legacy_nn.load(tmp_path / "y.t7").shape == (1, 5, 5)


def test_a_named_release_outweighs_the_file_unless_it_spans_the_change():
    path = OLD / "2016-08.SpatialUpSamplingBilinear.image.used.t7"
    assert legacy_nn.load(path, release="last")["model"].oldMaths is False
    assert legacy_nn.load(path, release="2016")["model"].oldMaths is True


def test_a_release_that_is_no_date_is_refused():
    with pytest.raises(ValueError, match="2015-06"):
        legacy_nn.load(upsampling(), release="June")


def test_a_young_neighbour_settles_the_question():
    model = legacy_nn.load(from_torch7(chain(nn.SpatialUpSamplingBilinear(2), nn.PixelShuffle(1))))
    assert model.modules[0].oldMaths is False


def test_one_module_with_a_type_outweighs_signs_of_age():
    file = from_torch7(chain(nn.SpatialMaxPooling(1, 1), nn.Sqrt(5)), without="ceil_mode")
    assert legacy_nn.load(file).forward(torch.full((1, 1, 1), 4.0)).item() == 2


def test_a_lone_sqrt_without_a_type_is_taken_to_be_old():
    with pytest.warns(AssumptionWarning, match="nn.Sqrt added eps"):
        assert legacy_nn.load(from_torch7(nn.Sqrt(5), without="_type")).forward(torch.tensor([4.0])).item() == 3


def test_an_undated_prelu_warns_only_when_both_readings_fit():
    layer = nn.PReLU(2)
    layer.weight.copy_(torch.tensor([1, 2]))
    layer = legacy_nn.load(from_torch7(layer))
    assert layer.forward(-torch.ones(1, 2, 1, 1)).flatten().tolist() == [-1, -2]
    assert layer.forward(-torch.ones(2, 1, 1)).flatten().tolist() == [-1, -2]
    with pytest.warns(AssumptionWarning, match="nn.PReLU"):
        assert layer.forward(-torch.ones(2, 2, 1)).flatten().tolist() == [-1, -2, -1, -2]
    layer.forward(-torch.ones(2, 2, 1))


def test_an_old_mul_takes_a_batch_too():
    model = legacy_nn.load(OLD / "2014-07.Mul.flattens_image.used.t7")["model"]
    assert model.forward(torch.ones(5, 24, dtype=torch.float64)).shape == (5, 24)


def test_an_untrained_batch_norm_has_statistics_after_its_first_batch():
    recording = legacy_nn.load(OLD / "2015-04.SpatialBatchNormalization.untrained_no_affine.t7")
    model, x = recording["model"], recording["input"]
    with pytest.raises(legacy_nn.LayerError, match="no statistics"):
        model.evaluate().forward(x)
    model.training().forward(x)
    assert_close(model.running_mean, 0.1 * x.mean((0, 2, 3)))


def test_the_weights_of_an_old_lp_pooling_stay_frozen_when_converted():
    model = legacy_nn.load(OLD / "2014-07.SpatialLPPooling.l3.image.t7")["model"]
    assert list(legacy_nn.to_torch(model).parameters()) == []
