"""What the tests of compiled models share."""

import io

import legacy_nn


def is_compiled(layer):
    try:
        return layer.output is NotImplemented
    except RuntimeError as error:
        return "inside a compiled model" in str(error)


def saved_and_loaded(model):
    file = io.BytesIO()
    legacy_nn.save(file, model)
    return legacy_nn.load(io.BytesIO(file.getvalue()))
