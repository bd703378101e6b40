"""The methods that the rnn and dpnn packages give every module, so that they reach the layers inside it."""

from __future__ import annotations

from typing import Any, TypeVar

from .activity import Activity

Self = TypeVar("Self", bound="Memory")


class Memory:
    def _children(self) -> list[tuple[str, Any]]:
        raise NotImplementedError

    def forget(self: Self) -> Self:
        """Start a new sequence."""
        for _, child in self._children():
            child.forget()
        return self

    def remember(self: Self, remember: str | None = None) -> Self:
        """Say when sequence layers carry state from one forward to the next: "both", "eval", "train" or "neither"."""
        for _, child in self._children():
            child.remember(remember)
        return self

    def maxBPTTstep(self, rho: int) -> None:
        """Limit the number of steps that backward can go back."""
        for _, child in self._children():
            child.maxBPTTstep(rho)

    def reinforce(self, reward: Any) -> None:
        """Give dpnn's Reinforce layers the reward of each sample, for the next backward."""
        for _, child in self._children():
            child.reinforce(reward)

    def getHiddenState(self, step: int | None = None) -> Activity:
        """The state after `step`, nested as the modules are. Step 0 is the initial state."""
        return [child.getHiddenState(step) for _, child in self._children()] or None

    def getGradHiddenState(self, step: int | None = None) -> Activity:
        return [child.getGradHiddenState(step) for _, child in self._children()] or None

    def setHiddenState(self, step: int | None, hiddenState: Activity) -> None:
        for child, part in self._distributed(hiddenState):
            child.setHiddenState(step, part)

    def setGradHiddenState(self, step: int | None, gradHiddenState: Activity) -> None:
        for child, part in self._distributed(gradHiddenState):
            child.setGradHiddenState(step, part)

    def _distributed(self, state: Activity) -> list[tuple[Any, Activity]]:
        children = [child for _, child in self._children()]
        if children and not (isinstance(state, list | tuple) and len(state) == len(children)):
            raise ValueError(f"the state must be a list of {len(children)}, with None for modules that have none")
        return [(child, part) for child, part in zip(children, state or (), strict=False) if part is not None]
