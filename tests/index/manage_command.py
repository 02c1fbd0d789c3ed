"""Running `index.manage` on a site."""

import json

from index.manage import main


class Command:
    def __init__(self, site, capsys):
        self.site, self._capsys = site, capsys

    def __call__(self, *arguments, code=0):
        """The lines of standard output. `said` is then what went to standard error."""
        self._capsys.readouterr()
        assert main([*map(str, arguments), "--index", str(self.site.index)]) == code
        out, self.said = self._capsys.readouterr()
        return out.splitlines()

    def json(self, *arguments):
        return [json.loads(line) for line in self(*arguments, "--json")]

    def refusal(self, *arguments):
        assert self(*arguments, code=1) == []
        (line,) = self.said.splitlines()
        return line
