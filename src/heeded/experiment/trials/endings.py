"""Whether a trial that ended short of an answer did so through its arm, or through the service or the set-up."""

from heeded.experiment.records import NO_REPLY, TOO_LARGE, Ending
from heeded.experiment.trials.happened import Happened
from heeded.experiment.trials.session import Session
from heeded.model.events import Call, Message, Result


def attributed(ending: Ending, detail: str, session: Session, happened: Happened, limit: float) -> tuple[Ending, str]:
    """Return the ending and its detail, corrected by what the agent was doing then. `limit` is in seconds."""
    running = [call for call in happened.calls if call.id not in happened.results and call.kind != "subagent"]
    has_reply = bool(session.account.calls or happened.calls or happened.answer)
    if ending == "timeout":
        # An arm that has used most of its time is slow, whatever it was waiting for at the end.
        hung = not running and _awaits_model(happened) and session.silent_seconds > limit / 2
        if hung or not has_reply:
            return "api_error", NO_REPLY
    elif ending == "crashed" and any(call.kind == "shell" for call in running):
        return "no_answer", f"while a command of the model ran, {detail}"
    elif ending == "context_cap" and not has_reply:
        # One trial cannot tell an arm that is too large from a context that is too small. The runner can.
        return "api_error", f"{TOO_LARGE}: {detail}"
    return ending, detail


def _awaits_model(happened: Happened) -> bool:
    """After the model's last words, it is a hook that the agent waits for."""
    last = next((each for each in reversed(happened.events) if isinstance(each, Call | Message | Result)), None)
    return not (isinstance(last, Message) and last.role == "assistant")
