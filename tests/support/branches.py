"""A baseline, and a branch whose edits break some of its cases."""

from support.endpoint import call
from support.project import tool

NAMES = [f"t{n}" for n in range(20)]


def catalogue(**descriptions):
    return [tool(name, descriptions.get(name, f"Does {name}. Use it well.")) for name in NAMES]


def cases(number):
    return [{"id": f"c{n}", "prompt": f"c{n}", "expect": NAMES[n % 20]} for n in range(number)]


def model(breaks):
    """Routes each case rightly, unless `breaks(case, request)` says otherwise."""

    def answer(request):
        broken = breaks(request.prompt, request)
        return "No." if broken else call(NAMES[int(request.prompt[1:]) % 20])

    return answer


def says(request, name, word):
    return word in request.tools[name]["description"]


def branch(project, breaks, number=3, **head):
    project.suite(cases(number), catalogue=catalogue())
    project.endpoint.script = model(lambda *_: False)
    project.accept()
    project.suite(**{"catalogue": catalogue(), **head})
    project.endpoint.script = model(breaks)
    project.record("--tb=no")
    project.endpoint.requests.clear()


def blamed(output):
    return {
        case["case"]: sorted((edit["tool"], edit["kind"]) for edit in case["edits"])
        for case in output.json["cases"]
    }
