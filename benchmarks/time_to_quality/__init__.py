"""How long our trainer takes to reach the validation loss that `mlx_lm.lora` has after a given time."""
