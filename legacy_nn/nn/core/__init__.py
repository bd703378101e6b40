"""The machinery that every layer rests on: Module, Container, Criterion, the registry and their helpers."""
