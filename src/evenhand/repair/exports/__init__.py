"""Our repairs in the forms that other trainers and servers take. Nothing here imports PyTorch or TRL."""
