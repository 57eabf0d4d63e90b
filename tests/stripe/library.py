"""Asks Stripe's own library, whose types are generated from Stripe's OpenAPI document.

`library.py sign SECRET TIME` prints the signature of the webhook on standard input.
`library.py check` reads requests and their answers as JSON Lines, and prints each way in which one breaks those types.
"""

import json
import re
import sys
import typing

import stripe
import typing_extensions
from stripe import params

# For each route: the type of its request, and that of its answer or of the items in its answer.
ROUTES = {
    "POST /v1/checkout/sessions": (params.checkout.SessionCreateParams, stripe.checkout.Session),
    "GET /v1/checkout/sessions": (params.checkout.SessionListParams, stripe.checkout.Session),
    "GET /v1/checkout/sessions/ID": (params.checkout.SessionRetrieveParams, stripe.checkout.Session),
    "POST /v1/refunds": (params.RefundCreateParams, stripe.Refund),
    "GET /v1/refunds": (params.RefundListParams, stripe.Refund),
    "GET /v1/charges": (params.ChargeListParams, stripe.Charge),
}
NESTED = {"payment_intent": stripe.PaymentIntent, "latest_charge": stripe.Charge}


def fits(kind, path, value):
    """Whether a form's field, such as `line_items[0][quantity]`, is of this type."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Literal:
        return not path and value in arguments
    if origin is list:
        return bool(path) and path[0].isdigit() and fits(arguments[0], path[1:], value)
    if origin is dict:
        return len(path) == 1
    if typing_extensions.is_typeddict(kind):
        fields = typing_extensions.get_type_hints(kind, localns=vars(typing) | {"StripeContext": stripe.StripeContext})
        return bool(path) and path[0] in fields and fits(fields[path[0]], path[1:], value)
    if arguments:
        # The library adds `str` to every list of words, for the words that a later version will have.
        has_words = any(typing.get_origin(one) is typing.Literal and typing.get_args(one) != ("",) for one in arguments)
        return any(fits(one, path, value) for one in arguments if not (has_words and one is str))
    return not path and {str: True, int: value.isdigit(), bool: value in ("true", "false")}.get(kind, False)


def unknown_fields(kind, answer):
    for name, value in answer.items():
        if name not in kind.__annotations__:
            yield name
        if name in NESTED and isinstance(value, dict):
            yield from unknown_fields(NESTED[name], value)


def check(requests):
    seen = set()
    for request in requests:
        route = re.sub(r"cs_\d+$", "ID", f"{request['method']} {request['path']}")
        seen.add(route)
        asked, answered = ROUTES[route]
        if request["version"] != stripe.api_version:
            print(f"{route}: the library has version {stripe.api_version}")
        for name, value in request["fields"].items():
            if not fits(asked, re.findall(r"[^\[\]]+", name), value):
                print(f"{route}: {name}={value}")
        for item in request["answer"].get("data", [request["answer"]]):
            for name in unknown_fields(answered, {} if "error" in item else item):
                print(f"{route}: the answer has {name}")
    for route in sorted(ROUTES.keys() - seen):
        print(f"{route}: never asked")


if sys.argv[1] == "sign":
    print(stripe.WebhookSignature.generate_signature_header(sys.stdin.read(), sys.argv[2], int(sys.argv[3])))
else:
    check(map(json.loads, sys.stdin))
