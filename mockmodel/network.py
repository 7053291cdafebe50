"""How a connection to a provider leaves this machine."""

from ipaddress import ip_address


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def proxy_for(scheme: str, host: str) -> str | None:
    """The environment's proxy. Loopback never goes through one, whatever NO_PROXY says."""
    if is_loopback(host):
        return None
    from urllib.request import getproxies, proxy_bypass

    proxies = {} if proxy_bypass(host) else getproxies()
    proxy = proxies.get(scheme) or proxies.get("all")
    return proxy and (proxy if "://" in proxy else f"http://{proxy}")
