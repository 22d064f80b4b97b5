from udgcli.common.moved import moved

__getattr__ = moved(Model="released:Model")
