"""JupyterHub configuration for a class. docs/classroom.md explains each step.

Every student needs an account on the server. All use one installation and one cache.
"""

import os
import sys
from pathlib import Path

c = get_config()  # noqa: F821
bin_directory = Path(sys.executable).parent

c.JupyterHub.bind_url = "http://127.0.0.1:8000"  # put an HTTPS reverse proxy in front of it
c.Authenticator.allowed_users = {"student1", "student2"}
c.ConfigurableHTTPProxy.command = [str(bin_directory / "configurable-http-proxy")]

# At each server start, add missing chapters and upgrade older ones, in an owner-only directory.
setup_command = "d2lnotes copy ~/my-notebooks; chmod 700 ~/my-notebooks; cd ~/my-notebooks"
c.Spawner.cmd = ["sh", "-c", setup_command + '; exec jupyterhub-singleuser "$@"', "sh"]
c.Spawner.default_url = "/lab/tree/contents.md"
c.Spawner.args = [
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
    "--MappingKernelManager.cull_idle_timeout=3600",  # an idle kernel still holds its memory
]
c.Spawner.environment = {
    "PATH": os.pathsep.join([str(bin_directory), os.defpath]),
    "D2LNOTES_CACHE": "/srv/d2lnotes/cache",
}
# A chapter uses cpu_limit threads. Only a spawner such as systemdspawner enforces the limits.
c.Spawner.cpu_limit = 1
c.Spawner.mem_limit = "3G"
