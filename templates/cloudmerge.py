#part-handler
"""Written by Drover. Joins the entries of `cloud_init` whose cloud-config is known only in the guest.

cloud-init's own handlers build the config of each entry, as if it were the only user-data.
Then the entries are added up, and Drover's part is added, by the same rules that Drover uses for plain files.
"""
import importlib
import logging

from cloudinit import util
from cloudinit.handlers import boot_hook, cloud_config, jinja_template, shell_script

handler_version = 3
frequency = "always"

END_OF_ENTRY = "text/x-drover-end-of-entry"
BLOCKS_LOGIN = ("ssh_redirect_user", "expiredate", "no_create_home", "system")
PASSWORD_KEYS = ("passwd", "hashed_passwd", "plain_text_passwd", "lock_passwd")

handlers = {}
total = {}


def list_types():
    # This is called after __begin__. If that failed, the list is empty, and cloud-init merges the parts itself.
    return list(handlers)


def handle_part(cloud, kind, name, payload, when, headers):
    global total
    if kind == "__begin__":
        begin(cloud)
    config = handlers[END_OF_ENTRY]
    if kind == END_OF_ENTRY:
        entry, config.cloud_buf = config.cloud_buf or {}, {}
        if "users" in entry:
            entry["users"] = user_list(entry["users"])
        total = add(total, entry)
        return
    if kind == "text/cloud-config-jsonp" and not config.cloud_buf:
        config.cloud_buf, total = total, {}  # A patch at the start of an entry applies to the earlier entries.
    handlers.get(kind, config).handle_part(cloud, kind, name, payload, when, headers)
    if headers.get("Drover-Part"):
        config.cloud_buf = combine(config.cloud_buf, total)


def begin(cloud):
    importlib.invalidate_caches()  # Otherwise Python may miss a part handler that is written right after this one.
    config = cloud_config.CloudConfigPartHandler(cloud.paths)
    others = [shell_script.ShellScriptPartHandler(cloud.paths), boot_hook.BootHookPartHandler(cloud.paths, cloud.datasource)]
    jinja = jinja_template.JinjaTemplatePartHandler(cloud.paths, sub_handlers=[config] + others)
    config.cloud_buf  # Fail now if cloud-init has renamed it.
    handlers.update({kind: handler for handler in (config, jinja) for kind in handler.list_types()})
    handlers[END_OF_ENTRY] = config


def add(earlier, later):
    if isinstance(earlier, list) and isinstance(later, list):
        return earlier + later
    if isinstance(earlier, dict) and isinstance(later, dict):
        return {**earlier, **{key: add(earlier.get(key), value) for key, value in later.items()}}
    return earlier if later is None else later


def as_list(value):
    return value if isinstance(value, list) else [] if value is None else [value]


def user_list(users):
    if not isinstance(users, dict):
        return as_list(users)
    return [dict(value, name=name) if isinstance(value, dict) else name
            for name, value in users.items() if isinstance(value, dict) or util.is_true(value)]


def combine(own, theirs):
    """Returns Drover's config with the user's added to it."""
    own, theirs = dict(own), dict(theirs)
    if theirs.get("hostname") is not None or theirs.get("fqdn") is not None:
        own.pop("hostname")
        own.pop("fqdn", None)
    if theirs.get("fqdn") is not None or "." in str(theirs.get("hostname")):
        own.pop("prefer_fqdn_over_hostname")
    if "runcmd" not in theirs:
        own.pop("runcmd")
    login, *default = own.pop("users")
    users = combine_users(login, theirs.pop("users", default), theirs.get("user"))
    config = dict(add(own, theirs), users=users)
    keys = config["ssh_keys"] = add(config["ssh_keys"], own["ssh_keys"])
    keys.pop("ed25519_certificate", None)
    if isinstance(theirs.get("ssh_keys"), dict) and "ed25519_private" in theirs["ssh_keys"]:
        logging.getLogger(__name__).warning("ssh_keys.ed25519_private is not used: the Ed25519 host key is Drover's own")
    return config


def combine_users(login, users, default_user):
    """Returns the list of users, with every entry for Drover's user merged into the first."""
    def is_login(entry):
        return isinstance(entry, dict) and entry.get("name") == login["name"]

    extra, keys = {}, login["ssh_authorized_keys"]
    for entry in filter(is_login, users + [default_user]):
        entry = {key.replace("-", "_"): value for key, value in entry.items()}
        keys = keys + as_list(entry.pop("ssh_authorized_keys", None))
        extra = add(extra, entry)
    for key in ("sudo",) + BLOCKS_LOGIN + (PASSWORD_KEYS if "hashed_passwd" in login else ()):
        extra.pop(key, None)
    if not extra.get("groups"):
        extra.pop("groups", None)
    if "create_groups" in extra and not util.is_true(extra["create_groups"]):
        login = {key: value for key, value in login.items() if key not in ("primary_group", "groups")}
    return [{**login, **extra, "ssh_authorized_keys": keys}] + [entry for entry in users if not is_login(entry)]
