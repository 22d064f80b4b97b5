"""The commands that use a model, as methods."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from udgcli.common.errors import InputError
from udgcli.deploy.samples import NewSamples
from udgcli.deploy.saved import SavedModel
from udgcli.deploy.streams import prediction_chunks, vector_chunks

if TYPE_CHECKING:
    import pandas as pd

    from udgcli.deploy.check import Check
    from udgcli.deploy.scoring import Scores


class Bundle(SavedModel):
    """A model with its preprocessing and class names. It needs nothing else, and no network connection.

    `udgcli.fit` makes one, and `udgcli.load_bundle` opens one. In every method, `samples` is data of the kind that the
    model was trained on: the path of a file, folder or archive, a DataFrame, a dictionary for one row, a list of such
    dictionaries, a dictionary of columns, or a list of images or paths. With `skip_unreadable`, a broken sample is
    named and left out, where it would otherwise stop the method. Further keyword arguments change how the samples are
    read, as `-S` does: `rename_values={"pressure": {"H": "High"}}`.

    Example:
        >>> model = udgcli.load_bundle("model")
        >>> model.check("new_site.csv").verdict
        'familiar'
    """

    def predict(
        self,
        samples: Any,
        skip_unreadable: bool = False,
        *,
        keep: str | Sequence[str] = (),
        keep_index: bool = False,
        probabilities: bool = False,
        threshold: float | None = None,
        novelty: bool = False,
        reasons: int = 0,
        allow_mismatch: bool = False,
        **reading: Any,
    ) -> "pd.DataFrame":
        """Give each sample a class, or a number with its interval.

        Args:
            keep: Columns of the input to carry over.
            keep_index: Give the result the index of the input, which must be a DataFrame.
            probabilities: Add a column `p_<class>` for each class.
            threshold: Of two classes, answer the second from this probability up.
            novelty: Add each sample's novelty, where above 1 is unlike anything seen.
            reasons: Add so many of each row's main columns, as `reason_1` and `effect_1`, `reason_2` and so on. An
                effect is how far that cell raises the value, or the probability of the row's label, beside a usual one.
            allow_mismatch: Go on where the samples lack what the model relies on, as when a key column is empty,
                holds unseen categories or is in another unit. Otherwise that raises an `InputError`.

        Returns:
            The columns `id`, `label` and `confidence`, or for numbers `id`, `value`, `low` and `high`.

        Example:
            >>> labels = model.predict("new_site.csv", keep="patient", probabilities=True)
        """
        import pandas as pd

        if keep_index and not isinstance(samples, pd.DataFrame):
            raise InputError("`keep_index` needs a DataFrame. Leave it out, and join on `id`.")
        opened, keep = self.open(samples, skip_unreadable, reading), [keep] if isinstance(keep, str) else keep
        opened.on_mismatch = "warn" if allow_mismatch else "stop"
        chunks = list(prediction_chunks(self, opened, keep, probabilities, threshold, novelty, reasons))
        table = pd.DataFrame({name: np.concatenate([columns[name] for columns in chunks]) for name in chunks[0]})
        return table.set_axis(samples.index[opened.places(table["id"].tolist())]) if keep_index else table

    def embed(
        self, samples: Any, layer: str | None = None, skip_unreadable: bool = False, **reading: Any
    ) -> np.ndarray:
        """Turn each sample into a vector.

        Args:
            layer: `backbone`, `projection` or `domain`. By default, the layer that the heaviest members read.

        Returns:
            A float32 array (samples, width).

        Example:
            >>> vectors = model.embed("new_site", "backbone")
        """
        chunks = self.embed_chunks(samples, layer, skip_unreadable, **reading)
        return np.concatenate([vectors for _, vectors in chunks])

    def embed_chunks(
        self, samples: Any, layer: str | None = None, skip_unreadable: bool = False, **reading: Any
    ) -> Iterator[tuple[list[str], np.ndarray]]:
        """The same as `embed`, a chunk at a time, so that memory does not grow with the data.

        Yields:
            The ids of some samples, and their vectors.

        Example:
            >>> for ids, vectors in model.embed_chunks("new_site"):
            ...     print(ids[0], vectors.shape)
        """
        for columns, vectors in vector_chunks(self, self.open(samples, skip_unreadable, reading), layer):
            yield columns["id"].tolist(), vectors

    def check(self, samples: Any, skip_unreadable: bool = False, **reading: Any) -> "Check":
        """Tell, with no labels, whether the samples are like those of the training sites.

        Returns:
            An answer whose `verdict` is familiar, shifted or foreign. Its other fields hold all that the verdict
            rests on, `as_dict()` gives what `udg check --json` prints, and `str()` gives sentences.

        Example:
            >>> print(model.check("new_site.csv"))
        """
        from udgcli.deploy.check import check

        return check(self, self.open(samples, skip_unreadable, reading))

    def evaluate(
        self, samples: Any, skip_unreadable: bool = False, *, label_column: str | None = None, **reading: Any
    ) -> "Scores":
        """Score the model on samples in class folders, or with a column of labels.

        Args:
            label_column: The column of labels, if it has another name than in training.

        Returns:
            An answer with each score as a field, such as `accuracy` or `mae`, and with their `intervals`.

        Example:
            >>> model.evaluate("new_site.csv").accuracy
            91.5
        """
        from udgcli.deploy.scoring import evaluate

        return evaluate(self, self.open(samples, skip_unreadable, reading), label_column)

    def suggest(
        self,
        samples: Any,
        count: int = 20,
        to: str | Path | None = None,
        *,
        keep: str | Sequence[str] = (),
        skip_unreadable: bool = False,
        **reading: Any,
    ) -> "pd.DataFrame":
        """List the samples most worth labelling, best first.

        Args:
            count: How many samples you can label.
            to: A CSV file to write the list to.
            keep: Columns of the input to carry over.

        Returns:
            The columns `id`, an empty `label`, and those of `keep`. Rows of a table also get a `row_key`, by which
            `adapt` finds them again after the table has been sorted.

        Example:
            >>> asked = model.suggest("new_site.csv", 20, keep="patient")
        """
        from udgcli.deploy.site import suggest

        keep = [keep] if isinstance(keep, str) else keep
        return suggest(self, self.open(samples, skip_unreadable, reading), count, Path(to) if to else None, keep)

    def adapt(
        self,
        samples: Any,
        labels: Any = None,
        to: str | Path | None = None,
        *,
        same_mix: bool = False,
        force: bool = False,
        onnx: bool = False,
        skip_unreadable: bool = False,
        **reading: Any,
    ) -> Self:
        """Make a new bundle for the site of these samples. This one stays as it is.

        Args:
            labels: What `suggest` gave, filled in: its file, its DataFrame, or a mapping from id to label.
            to: A folder to save the new bundle in.
            same_mix: In place of labels, your statement that the classes are about as common as in training.
            force: Adapt even in a way that did harm at the sites that `fit` held out.
            onnx: Also write the model as one ONNX graph.

        Returns:
            The adapted bundle.

        Example:
            >>> adapted = model.adapt("new_site.csv", "asked.csv", to="adapted")
        """
        from udgcli.deploy.site import adapt

        opened = self.open(samples, skip_unreadable, reading)
        return adapt(self, opened, labels, same_mix, Path(to) if to else None, force, onnx)

    def open(self, samples: Any, skip_unreadable: bool = False, reading: Mapping[str, Any] | None = None) -> NewSamples:
        """Samples that several methods can read, parsed once."""
        return samples if isinstance(samples, NewSamples) else NewSamples(self, samples, skip_unreadable, reading)
