"""Dollars as text."""

from heeded.project.wording import counted


def dollars(cost: float | None) -> str:
    if cost is None:
        return "unknown"
    if cost >= 0.1 or not cost:
        return f"${cost:,.2f}"
    return f"${cost:.2g}" if cost >= 1e-4 else "<$0.0001"


def spend_text(total: float, estimated: float, unknown: int) -> str:
    """Return a sum with the part of it that is estimated, and the number of attempts that it lacks."""
    lacking = f"an unknown sum for {counted(unknown, 'attempt')}"
    if unknown and not total:
        return lacking
    text = dollars(total)
    if estimated:
        text += " (estimated)" if estimated == total else f" ({dollars(estimated)} of it estimated)"
    return f"{text}, and {lacking}" if unknown else text
