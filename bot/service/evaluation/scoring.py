"""The figures of an evaluation."""

from collections.abc import Sequence
from typing import Any

from bot.agent.hooks import dollars
from bot.service.evaluation.metering import Spent
from bot.service.evaluation.playing import Outcome


def quality(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    alerted = sum(one.alerted for one in outcomes)
    deserved = sum(one.item.alert for one in outcomes)
    correct = [one for one in outcomes if one.alerted and one.item.alert]
    with_task = [one.has_right_task for one in correct if one.item.task is not None]
    return {
        "items": len(outcomes),
        "deserved": deserved,
        "alerted": alerted,
        "correct": len(correct),
        "precision": len(correct) / alerted if alerted else None,
        "recall": len(correct) / deserved if deserved else None,
        "right_task": sum(with_task) / len(with_task) if with_task else None,
        "needless": [one.item.id for one in outcomes if one.alerted and not one.item.alert],
        "missed": [one.item.id for one in outcomes if one.item.alert and not one.alerted],
    }


def effort(spent: Spent, items: int) -> dict[str, Any]:
    each = {name: getattr(spent, name) / (items or 1) for name in ("seconds", "tokens", "usd")}
    counts = {"calls": spent.calls, "remembered_calls": spent.remembered}
    return counts | {f"{name}_per_item": amount for name, amount in each.items()}


def lines(score: dict[str, Any]) -> list[str]:
    def share(name: str) -> str:
        return "none to score" if score[name] is None else f"{score[name]:.2f}"

    each = f"{score['seconds_per_item']:.1f} s, {score['tokens_per_item']:.0f} tokens"
    found = [
        f"Model: {score['model']}",
        f"Precision: {share('precision')} ({score['correct']} of {score['alerted']})",
        f"Recall: {share('recall')} ({score['correct']} of {score['deserved']})",
        f"Right task: {share('right_task')}",
        f"Invalid verdicts: {score['invalid_verdicts']} of {score['calls']} calls",
        f"For each item: {each}, ${score['usd_per_item']:.5f}",
        f"Cost: {dollars(score['usd'])}. Answers from earlier runs: {score['remembered_calls']}",
    ]
    for name, part in score.get("replay", {}).items():
        found.append(
            f"The {part['items']} later items, {name.replace('_', ' ')}: "
            f"{len(part['needless'])} needless, {part['correct']} of {part['deserved']} found"
        )
    return found
