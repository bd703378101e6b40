"""Pure maths in PyTorch's conventions. Generated source copies from here, so it imports only torch."""
