"""Bandwidths from R 4.2.2, KernSmooth 2.23.20 and ks 1.14.0, on inputs without ties.

"isj" and "lscv" are independent all-pairs values, as R has no equivalent.
"""

import numpy as np
from numpy.random import RandomState

LINES = [
    (
        RandomState(0).standard_normal(100),
        {
            "nrd0": 0.36294,
            "nrd": 0.427463,
            "sj_ste": 0.452696,
            "dpik": 0.452001,
            "dpih": 0.811063,
            "ucv": 0.461337,
            "isj": 0.543638,
            "lscv": 0.461337,
        },
    ),
    (
        5000 + 1000 * RandomState(1).standard_normal(1000),
        {
            "nrd0": 220.023,
            "nrd": 259.138,
            "sj_ste": 256.219,
            "dpik": 256.439,
            "dpih": 337.797,
            "ucv": 282.042,
            "isj": 275.402,
            "lscv": 282.042,
        },
    ),
    (
        RandomState(2).standard_normal(400) * 0.5 + np.repeat([-1.5, 1.5], 200),
        {
            "nrd0": 0.43263,
            "nrd": 0.509543,
            "sj_ste": 0.206368,
            "dpik": 0.221313,
            "dpih": 0.334316,
            "ucv": 0.21742,
            "isj": 0.212248,
            "lscv": 0.216253,
        },
    ),
    (
        RandomState(3).lognormal(size=500),
        {
            "nrd0": 0.299796,
            "nrd": 0.353093,
            "sj_ste": 0.14297,
            "dpik": 0.16577,
            "dpih": 0.25111,
            "ucv": 0.113231,
            "isj": 0.135702,
            "lscv": 0.112764,
        },
    ),
    (
        RandomState(4).standard_t(3, size=300),
        {
            "nrd0": 0.323702,
            "nrd": 0.381249,
            "sj_ste": 0.34641,
            "dpik": 0.350028,
            "dpih": 0.574225,
            "ucv": 0.402505,
            "isj": 0.393591,
            "lscv": 0.400402,
        },
    ),
    (
        RandomState(5).uniform(size=20),
        {
            "nrd0": 0.129791,
            "nrd": 0.152865,
            "sj_ste": 0.150329,
            "dpik": 0.156166,
            "dpih": 0.372179,
            "ucv": 0.164979,
            "isj": 0.248053,
            "lscv": 0.164979,
        },
    ),
]
PLANES = [
    (
        RandomState(6).standard_normal((300, 2)) @ np.array([[1.0, 0.7], [0.0, 0.5]]),
        {
            "Hns": [[0.150283, 0.10093], [0.10093, 0.09989]],
            "Hpi": [[0.14312, 0.091054], [0.091054, 0.093114]],
            "Hpi_diag": [[0.065919, 0.0], [0.0, 0.036059]],
            "Hlscv": [[0.130521, 0.040865], [0.040865, 0.050105]],
            "Hlscv_diag": [[0.102629, 0.0], [0.0, 0.036955]],
        },
    ),
    (
        RandomState(7).standard_normal((200, 2))
        + np.repeat([[-2.0, 0.0], [2.0, 1.0]], 100, axis=0),
        {
            "Hns": [[0.856511, 0.160402], [0.160402, 0.197339]],
            "Hpi": [[0.408997, 0.053877], [0.053877, 0.159066]],
            "Hpi_diag": [[0.384974, 0.0], [0.0, 0.162442]],
            "Hlscv": [[0.164864, 0.102913], [0.102913, 0.378042]],
            "Hlscv_diag": [[0.1897, 0.0], [0.0, 0.356642]],
        },
    ),
]
