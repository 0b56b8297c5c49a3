from jaxduel.core.checks import MAX_SEED
from jaxduel.engine.round import round_keys, split_streams

__all__ = ["MAX_SEED", "round_keys", "split_streams"]
