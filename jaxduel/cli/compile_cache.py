"""Keeps compiled programs on disk, so that a repeated command compiles nothing."""

import os
import warnings

import jax
import platformdirs


def keep_compiled_programs() -> None:
    """Turns on JAX's persistent cache. The user's own JAX_ variables take precedence."""
    settings = {
        "jax_compilation_cache_dir": platformdirs.user_cache_dir("jaxduel", appauthor=False),
        "jax_persistent_cache_min_compile_time_secs": 0,
        "jax_persistent_cache_min_entry_size_bytes": -1,
    }
    for name, value in settings.items():
        if name.upper() not in os.environ:
            jax.config.update(name, value)
    # JAX carries on without a cache that it cannot use, but warns for every program.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
