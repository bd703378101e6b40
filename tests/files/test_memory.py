import gc
import io
import weakref

import pytest
from making import recorded

import legacy_nn

USES = {
    "load": lambda model, x: None,
    "train": lambda model, x: model.backward(x, model.forward(x)),
    "flatten": lambda model, x: model.getParameters(),
    "clone": lambda model, x: model.clone(),
    "cast": lambda model, x: model.float(),
    "print": lambda model, x: repr(model),
    "save": lambda model, x: legacy_nn.save(io.BytesIO(), model),
    "convert": lambda model, x: legacy_nn.to_torch(model),
}


@pytest.mark.parametrize("use", USES)
def test_weights_are_freed_without_waiting_for_a_garbage_collection(use):
    gc.disable()
    try:
        model, x = recorded("resnet.basic-A")
        USES[use](model, x)
        weight = weakref.ref(model.parameters()[0][0])
        del model
        assert weight() is None
    finally:
        gc.enable()
