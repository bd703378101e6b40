"""soumith/cudnn.torch. Its layers run on any device here, with cuDNN's rules where they differ from nn's."""
