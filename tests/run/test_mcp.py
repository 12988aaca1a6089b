"""`hipsmith mcp`, through the protocol's own client."""

import asyncio
import os
import re
import sys

import psutil
from mcp import Client, StdioServerParameters
from workspaces import edit, line_of, new_workspace

TALKS = """\
def custom_kernel(data):
    print("\\n".join(f"line {number}" for number in range(3000)))
    return data[0] + data[1]
"""
SLEEPS = """\
import time
def custom_kernel(data):
    time.sleep(50)
    return data[0] + data[1]
"""


def test_an_agent_s_loop_runs_on_one_warm_server(tmp_path):
    template = new_workspace(tmp_path, "minimal").root / "kernels" / "add.hip"
    arguments = ["-m", "hipsmith", "mcp", "--workspace", str(tmp_path)]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))

    one_trial = {"cases": ["4096"], "trials": 1, "jobs": 1}

    def workers():
        children = psutil.Process().children(recursive=True)
        return {each.pid for each in children if each.status() != psutil.STATUS_ZOMBIE}

    async def loop(client):
        async def ask(tool, is_error=False, **given):
            result = await client.call_tool(tool, given)
            assert result.is_error == is_error, result.content
            return result.content[0].text

        others = ("tune", "results", "more")
        names = {tool.name for tool in (await client.list_tools()).tools}
        assert names == {"eval", "bench", "profile", "diff", "debug", "lint", "docs", *others}
        assert "passed: 1 of 1" in await ask("eval", submission="baseline", cases=["100"])
        warm = workers()
        for _ in range(2):
            assert "µs estimated" in await ask("bench", submissions=["baseline"], cases=["4096"])
        assert "1.000" in await ask("diff", submissions=["baseline~1", "baseline"])
        asked = {"submission": "baseline", "case": "4096", "asm": True}
        profiled = await client.call_tool("profile", asked)
        assert "VGPRs" in profiled.content[0].text
        cases = profiled.structured_content["omitted"]["cases"]
        assert '"size": 4096' in await ask("more", answer=cases, page=1)
        at = f"add.hip:{line_of(template, '] + ')}"
        asked = {"submission": "baseline", "at": at, "match": "add_f32", "timeout": 99}
        assert "v_add_f32" in await ask("debug", **asked)

        assert workers() == warm
        tuned = await client.call_tool("tune", {"submission": "baseline", **one_trial})
        assert tuned.structured_content["recipes"][0].endswith("baseline_best.yaml")

        edit(template, "] + ", "] - ")
        assert (await ask("eval", submission="baseline", cases=["100"])).startswith("exit 1")
        assert "'case' was unexpected" in await ask("eval", True, submission="baseline", case="9")
        assert "not of type" in await ask("eval", True, submission="baseline", cases="9")
        assert "--force" in await ask("lint", is_error=True, submission="--force")
        assert "commands: Commands" in await ask("docs")
        assert "No tool uploads" in await ask("docs", page="commands.md")
        await ask("docs", is_error=True, page="../README")

        (tmp_path / "talks.py").write_text(TALKS)
        text = page = await ask("eval", submission="talks.py", cases=["9"])
        while following := re.search(r"answer=(\d+), page=(\d+)]$", page):
            text += (page := await ask("more", answer=int(following[1]), page=int(following[2])))
            assert len(page) < 8100
        assert text != page and set(re.findall(r"line (\d+)", text)) == set(map(str, range(3000)))

        (tmp_path / "sleeps.py").write_text(SLEEPS)
        began = asyncio.Event()

        async def on_progress(progress, total, message):
            if "size=9" in message:
                began.set()

        slow = {"submissions": ["sleeps.py"], "cases": ["9"]}
        call = asyncio.create_task(client.call_tool("bench", slow, progress_callback=on_progress))
        await asyncio.wait_for(began.wait(), 40)
        call.cancel()
        listed = await asyncio.wait_for(client.call_tool("results", {}), 40)
        assert [each["name"] for each in listed.structured_content["records"]] == ["baseline"] * 2
        assert "passed: 1 of 1" in await ask("eval", submission="talks.py", cases=["9"])

    async def main():
        async with Client(server) as client:
            await loop(client)

    before = workers()
    asyncio.run(main())
    assert workers() <= before
