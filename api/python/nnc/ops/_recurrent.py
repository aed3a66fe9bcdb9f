"""Builders of cells and sequences. An LSTM's gates are f, i, c, o, and a GRU's z, r, h."""

from collections.abc import Sequence

from ._nodes import Input, Name, Node


def rnn_cell(
    X: Input,
    initial_hidden_state: Input,
    W: Input,
    R: Input,
    B: Input,
    hidden_size: int,
    activations: Sequence[str] | None = None,
    activations_alpha: Sequence[float] | None = None,
    activations_beta: Sequence[float] | None = None,
    clip: float = 0.0,
    name: Name = None,
) -> Node:
    return Node(
        "RNNCell",
        [X, initial_hidden_state, W, R, B],
        name,
        hidden_size=hidden_size,
        activations=activations,
        activations_alpha=activations_alpha,
        activations_beta=activations_beta,
        clip=clip,
    )


def gru_cell(
    X: Input,
    initial_hidden_state: Input,
    W: Input,
    R: Input,
    B: Input,
    hidden_size: int,
    activations: Sequence[str] | None = None,
    activations_alpha: Sequence[float] | None = None,
    activations_beta: Sequence[float] | None = None,
    clip: float = 0.0,
    linear_before_reset: bool = False,
    name: Name = None,
) -> Node:
    return Node(
        "GRUCell",
        [X, initial_hidden_state, W, R, B],
        name,
        hidden_size=hidden_size,
        activations=activations,
        activations_alpha=activations_alpha,
        activations_beta=activations_beta,
        clip=clip,
        linear_before_reset=linear_before_reset,
    )


def lstm_cell(
    X: Input,
    initial_hidden_state: Input,
    initial_cell_state: Input,
    W: Input,
    R: Input,
    B: Input,
    hidden_size: int,
    activations: Sequence[str] | None = None,
    activations_alpha: Sequence[float] | None = None,
    activations_beta: Sequence[float] | None = None,
    clip: float = 0.0,
    name: Name = None,
) -> Node:
    return Node(
        "LSTMCell",
        [X, initial_hidden_state, initial_cell_state, W, R, B],
        name,
        hidden_size=hidden_size,
        activations=activations,
        activations_alpha=activations_alpha,
        activations_beta=activations_beta,
        clip=clip,
    )


def rnn_sequence(
    X: Input,
    initial_hidden_state: Input,
    sequence_lengths: Input,
    W: Input,
    R: Input,
    B: Input,
    hidden_size: int,
    direction: str,
    activations: Sequence[str] | None = None,
    activations_alpha: Sequence[float] | None = None,
    activations_beta: Sequence[float] | None = None,
    clip: float = 0.0,
    name: Name = None,
) -> Node:
    return Node(
        "RNNSequence",
        [X, initial_hidden_state, sequence_lengths, W, R, B],
        name,
        hidden_size=hidden_size,
        direction=direction,
        activations=activations,
        activations_alpha=activations_alpha,
        activations_beta=activations_beta,
        clip=clip,
    )


def gru_sequence(
    X: Input,
    initial_hidden_state: Input,
    sequence_lengths: Input,
    W: Input,
    R: Input,
    B: Input,
    hidden_size: int,
    direction: str,
    activations: Sequence[str] | None = None,
    activations_alpha: Sequence[float] | None = None,
    activations_beta: Sequence[float] | None = None,
    clip: float = 0.0,
    linear_before_reset: bool = False,
    name: Name = None,
) -> Node:
    return Node(
        "GRUSequence",
        [X, initial_hidden_state, sequence_lengths, W, R, B],
        name,
        hidden_size=hidden_size,
        direction=direction,
        activations=activations,
        activations_alpha=activations_alpha,
        activations_beta=activations_beta,
        clip=clip,
        linear_before_reset=linear_before_reset,
    )


def lstm_sequence(
    X: Input,
    initial_hidden_state: Input,
    initial_cell_state: Input,
    sequence_lengths: Input,
    W: Input,
    R: Input,
    B: Input,
    hidden_size: int,
    direction: str,
    activations: Sequence[str] | None = None,
    activations_alpha: Sequence[float] | None = None,
    activations_beta: Sequence[float] | None = None,
    clip: float = 0.0,
    name: Name = None,
) -> Node:
    return Node(
        "LSTMSequence",
        [X, initial_hidden_state, initial_cell_state, sequence_lengths, W, R, B],
        name,
        hidden_size=hidden_size,
        direction=direction,
        activations=activations,
        activations_alpha=activations_alpha,
        activations_beta=activations_beta,
        clip=clip,
    )
