"""AgenTracer's reward, and its schedule for the clip range. Neither needs PyTorch."""

from math import exp

from dover.locators.tracer import parse

CLIP = 0.2
_LAST_SHARE = 0.2


def reward(reply: str, agent: str, step: int) -> float:
    """Nothing for a malformed reply. Else half for the agent, and half for being near the step."""
    if (answer := parse(reply)) is None:
        return 0.0
    same_agent = answer.agent.casefold() == agent.casefold()
    return 0.5 * same_agent + 0.5 * exp(-((answer.step - step) ** 2) / 2)


def clip_range(done: int, steps: int) -> float:
    """It shrinks in a line from CLIP towards nothing, and stays once it is down to a fifth."""
    return CLIP * max(_LAST_SHARE, 1 - done / steps)
