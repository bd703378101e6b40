#pragma once

namespace legacy_nn {

// Throws, with the reason, if this build cannot run on `device`: the driver is too old, or the card not covered.
void probe(int device);

}  // namespace legacy_nn
