"""Masks the secrets that an earlier release wrote into a report's configurations."""

from pathlib import Path

from misroute.apis.credentials import masked, masked_params
from misroute.core.jsontext import compact, digest
from misroute.core.results import Configuration, Report
from misroute.core.vault import Vault
from misroute.files.dotenv import dotenv_variables


def mask_configurations(report: Report, file: Path) -> None:
    """Gives each configuration that holds a secret the form and the key that it has today."""
    variables = list(dotenv_variables(file.parent))
    vault = Vault(variables)
    new_keys = {}
    for key, configuration in list(report.configurations.items()):
        if _mask(configuration, vault):
            new_keys[key] = _key_of(configuration)
            report.configurations[new_keys[key]] = report.configurations.pop(key)
            vault = Vault(variables)
    if new_keys:
        for result in report.results:
            result.configuration = new_keys.get(result.configuration, result.configuration)


def _mask(configuration: Configuration, vault: Vault) -> bool:
    """Returns whether it held a secret."""
    before = configuration.text
    if isinstance(params := configuration.model.get("params"), dict):
        configuration.model["params"] = masked_params(params, vault)
    if "://" in before or vault.finder.find(before):
        parts = [configuration.tools, configuration.system, configuration.frame]
        configuration.tools, configuration.system, configuration.frame = masked(parts, vault)
    after = configuration.text
    if after != before:
        configuration.secrets = sorted({*configuration.secrets, *vault.names_in(after)})
    in_agents = [_mask(agent, vault) for agent in configuration.agents.values()]
    return after != before or any(in_agents)


def _key_of(configuration: Configuration) -> str:
    agents = {name: _key_of(agent) for name, agent in configuration.agents.items()}
    return configuration.hash_with(digest(compact(configuration.tools)), agents)
