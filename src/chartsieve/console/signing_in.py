"""Trades a token for a cookie, so that a browser never keeps the token."""

import re

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from chartsieve.console.page import page
from chartsieve.gateways.access import COOKIE, SIGN_IN_SECONDS, SignIns, Staff, read_form
from chartsieve.gateways.tokens import Role

router = APIRouter(include_in_schema=False)

_LARGEST_FORM = 4096
_LOCAL = re.compile(r"(/[\w-]+)+", re.ASCII)


@router.post("/sign-in")
async def sign_in(request: Request) -> Response:
    sign_ins: SignIns = request.app.state.sign_ins
    form = await read_form(request, None, _LARGEST_FORM)
    holder = sign_ins.tokens.holder_of(form.get("token", ""))
    back = form.get("back", "/") if _LOCAL.fullmatch(form.get("back", "")) else "/"
    if holder is None:
        return page(request, "sign_in", 401, back=back, problem="That token is not known.")
    if holder.role is Role.CLIENT:
        return page(request, "sign_in", 403, back=back, problem="A client's token only calls the API.")
    response, secure = RedirectResponse(back, 303), request.url.scheme == "https"
    response.set_cookie(
        COOKIE, sign_ins.open(holder), SIGN_IN_SECONDS, secure=secure, httponly=True, samesite="strict"
    )
    return response


@router.post("/sign-out")
async def sign_out(caller: Staff, request: Request) -> Response:
    await read_form(request, caller)
    request.app.state.sign_ins.close(request.cookies.get(COOKIE, ""))
    response = RedirectResponse("/", 303)
    response.delete_cookie(COOKIE)
    return response
