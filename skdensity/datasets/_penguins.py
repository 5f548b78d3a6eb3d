"""A small real table, for examples."""

from importlib import import_module, resources
from typing import Any


def load_penguins() -> Any:
    """Load the Palmer penguins: labels, rounded measurements and a few missing cells.

    Kristen Gorman and the Palmer Station Long Term Ecological Research programme collected
    the data in Antarctica from 2007 to 2009. This is the table of the R package
    palmerpenguins, by Allison Horst, Alison Hill and Kristen Gorman, which is in the
    public domain (CC0). It comes with skdensity, and loading it needs pandas.

    Returns
    -------
    pandas.DataFrame of shape (344, 8)
        The columns are ``species``, ``island``, ``bill_length_mm``, ``bill_depth_mm``,
        ``flipper_length_mm``, ``body_mass_g``, ``sex`` and ``year``.

    References
    ----------
    K. B. Gorman, T. D. Williams and W. R. Fraser, "Ecological sexual dimorphism and
    environmental variability within a community of Antarctic penguins (genus Pygoscelis)".

    Examples
    --------
    >>> from skdensity.datasets import load_penguins
    >>> load_penguins()["species"].value_counts().to_dict()
    {'Adelie': 152, 'Gentoo': 124, 'Chinstrap': 68}
    """
    with (resources.files("skdensity.datasets") / "penguins.csv").open("rb") as file:
        return import_module("pandas").read_csv(file)
