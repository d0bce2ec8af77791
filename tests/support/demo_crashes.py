"""The demo's programs, as a source of varied real crashes."""

import subprocess

from support.paths import BUILD, ROOT
from support.server import Crashctl, clean_environment
from support.waiting import wait_for

SCRIPTS = ROOT / "deploy/demo-crashes"


class DemoCrashes:
    """Reports go to the server at `address`, or else stay in `directory`."""

    def __init__(self, directory, address=None):
        self.directory = directory
        self.state = directory / "state"
        self.variables = {"EPITAPH_DIR": self.state, "EPITAPH_BUILD": BUILD}
        if address:
            self.variables["EPITAPH_SERVER"] = address
        self.crashctl = Crashctl(**self.variables)
        self._run("compile", directory)

    def _run(self, script, *arguments, **variables):
        subprocess.run([SCRIPTS / script, *arguments], cwd=self.directory, check=True,
                       env=clean_environment(**self.variables, **variables))

    def crash(self, *arguments, jdk=None):
        """Takes the arguments of the `crash` script, and returns the new report."""
        def known():
            return {row["id"] for row in self.crashctl.json("list")}
        before = known()
        self._run("crash", *arguments, **({"JAVA": jdk.java} if jdk else {}))
        [new] = wait_for(lambda: known() - before, "the report")
        return self.crashctl.json("show", new)
