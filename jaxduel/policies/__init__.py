"""The algorithms: for finite arms, for arms with features, and for preferences that change."""

from jaxduel.policies.contextual.colstim import CoLSTIM
from jaxduel.policies.contextual.dueling_ts import DuelingTS
from jaxduel.policies.contextual.maxinp import MaxInP
from jaxduel.policies.contextual.maxpairucb import MaxPairUCB
from jaxduel.policies.contextual.self_sparring import SelfSparring
from jaxduel.policies.contextual.stad import StaD
from jaxduel.policies.contextual.stad_plus_plus import StaDPlusPlus
from jaxduel.policies.contextual.vacdb import VACDB
from jaxduel.policies.finite.beat_the_mean import BeatTheMean
from jaxduel.policies.finite.ccb import CCB
from jaxduel.policies.finite.double_ts import DoubleTS
from jaxduel.policies.finite.interleaved_filter import InterleavedFilter
from jaxduel.policies.finite.merge_rucb import MergeRUCB
from jaxduel.policies.finite.rcs import RCS
from jaxduel.policies.finite.rmed1 import RMED1
from jaxduel.policies.finite.round_robin import RoundRobin
from jaxduel.policies.finite.rucb import RUCB
from jaxduel.policies.finite.savage import SAVAGE
from jaxduel.policies.finite.versatile_db import VersatileDB
from jaxduel.policies.finite.winner_stays import WinnerStays
from jaxduel.policies.nonstationary.anaconda import Anaconda
from jaxduel.policies.nonstationary.beat_the_winner_reset import BeatTheWinnerReset
from jaxduel.policies.nonstationary.borda_exp3 import BordaExp3
from jaxduel.policies.nonstationary.detect import DETECT
from jaxduel.policies.nonstationary.dex3p import Dex3P
from jaxduel.policies.nonstationary.dex3s import Dex3S
from jaxduel.policies.nonstationary.mdb import MDB
from jaxduel.policies.nonstationary.metaswift import MetaSwift
from jaxduel.policies.uniform import Uniform

__all__ = [
    "CCB",
    "DETECT",
    "MDB",
    "RCS",
    "RMED1",
    "RUCB",
    "SAVAGE",
    "VACDB",
    "Anaconda",
    "BeatTheMean",
    "BeatTheWinnerReset",
    "BordaExp3",
    "CoLSTIM",
    "Dex3P",
    "Dex3S",
    "DoubleTS",
    "DuelingTS",
    "InterleavedFilter",
    "MaxInP",
    "MaxPairUCB",
    "MergeRUCB",
    "MetaSwift",
    "RoundRobin",
    "SelfSparring",
    "StaD",
    "StaDPlusPlus",
    "Uniform",
    "VersatileDB",
    "WinnerStays",
]
