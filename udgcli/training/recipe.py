from udgcli.common.moved import moved

__getattr__ = moved(resolve="stages.resolve:resolve", make_policy="released:make_policy")
