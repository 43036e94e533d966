"""What the installed Triton's language has."""

import triton.language as tl


def has_block_pointers():
    """3.9 keeps `make_block_ptr`, but only to say that it is gone."""
    return "advance" in tl.__all__
