"""How the ranks work together."""

from dataclasses import dataclass

from echolume.parameters import Choice, Number, check_fields, setting


@dataclass(frozen=True, kw_only=True)
class ClusterSettings:
    width: int = setting(
        20,
        Number(
            label="Width",
            help="The planes that the exchange between blocks takes into account, and so the thinnest block. "
            "Its error falls by 0.27 a plane. 0 smooths each block on its own, which leaves seams.",
            unit="planes",
            limits=(0, 64),
            useful=(10, 28),
            whole=True,
        ),
    )
    messaging: str = setting(
        "two-round",
        Choice(
            label="Messaging",
            help="two-round pairs the ranks off. With naive, each message waits for the one after it.",
            options={"two-round": "Two rounds", "naive": "Naive"},
        ),
    )
    checkpoint_every: float = setting(
        600.0,
        Number(
            label="Checkpoint every",
            help="How often the state is kept beside the output, for --resume.",
            unit="seconds",
            limits=(0, 1e9),
            useful=(60, 3600),
        ),
    )

    def __post_init__(self) -> None:
        check_fields(self)
