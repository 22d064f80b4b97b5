from udgcli.common.moved import moved

__getattr__ = moved(read_new_samples="released:read_new_samples")
