"""The public protocol for a user's own model."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from robustboot._types import Floats

Params = Mapping[str, Floats]


class Block(NamedTuple):
    """Some of a model's parameters, under one name.

    Attributes
    ----------
    name : str
        The key under which the model's methods find them.
    shape : int or tuple of int
        Of their array. By default the block is one number.
    link : {"identity", "log", "logit", "softmax"}
        The scale on which they are free of bounds: ``"log"`` for positive numbers, ``"logit"`` for probabilities,
        and ``"softmax"`` for proportions that sum to one along the last axis.
    """

    name: str
    shape: int | tuple[int, ...] = ()
    link: str = "identity"


class Equations(ABC):
    """A model, given as the map whose fixed point is its estimate.

    The map is ``update(params, sums)``, where `sums` are the rows' `statistics` added up with their case counts.
    For a latent-weight model these are the E step and the M step. `fit_equations` derives the estimate, its errors
    and all four bootstraps from them.

    The methods may be called from several threads at once, and on any chunk of the rows.

    Attributes
    ----------
    blocks : sequence of Block
        The parameters. Each method gets them as a dict of arrays, by the blocks' names.
    smooth : bool
        Whether the map has derivatives. Without them there are no standard errors and no ``"frb"`` bootstrap.
    """

    blocks: Sequence[Block]
    smooth: bool = True

    @abstractmethod
    def statistics(self, params: Params, data: Any) -> Mapping[str, ArrayLike]:
        """Give each row's contribution to the sums that `update` needs.

        Parameters
        ----------
        params : dict of ndarray
            The current parameters.
        data : ndarray or dict of ndarray
            Some of the rows. A row's statistics must not depend on the other rows.

        Returns
        -------
        dict of array
            Under any names, arrays whose first axis is the rows.
        """

    @abstractmethod
    def update(self, params: Params, sums: Mapping[str, Floats]) -> Mapping[str, ArrayLike]:
        """Give the next parameters.

        Parameters
        ----------
        params : dict of ndarray
            The current parameters.
        sums : dict of ndarray
            The `statistics`, summed over the rows. A resample's counts need not add up to the number of rows, so
            take any total from here too.

        Returns
        -------
        dict of array
            The value of each block.
        """

    @abstractmethod
    def starts(self, data: Any, rng: "np.random.Generator") -> Iterable[Mapping[str, ArrayLike]]:
        """Give the parameters to iterate from.

        Parameters
        ----------
        data : ndarray or dict of ndarray
            The rows that have a positive count.
        rng : numpy.random.Generator
            For any random choice.

        Returns
        -------
        iterable of dict
            One start, or several if the model has an `objective`.
        """

    def objective(self, params: Params, data: Any) -> ArrayLike | None:
        """Give each row's loss, such as minus its log likelihood. The start that ends at the least sum wins.

        Parameters
        ----------
        params : dict of ndarray
            The current parameters.
        data : ndarray or dict of ndarray
            Some of the rows.

        Returns
        -------
        array of shape (rows,) or None
            By default None, for a model with one start.
        """
        return None

    def align(self, params: Params) -> Mapping[str, ArrayLike]:
        """Put the parameters in a standard order, if relabelling them gives the same model.

        Parameters
        ----------
        params : dict of ndarray
            An estimate, or a refitted replicate.

        Returns
        -------
        dict of array
            By default, `params` as they are.
        """
        return params

    def kept(self, params: Params, data: Any) -> ArrayLike | None:
        """Say which rows the fit does not reject, for ``bootstrap(kept_only=True)``.

        Parameters
        ----------
        params : dict of ndarray
            The estimate.
        data : ndarray or dict of ndarray
            All the rows.

        Returns
        -------
        array of bool of shape (rows,) or None
            By default None, for a model that rejects no rows.
        """
        return None
