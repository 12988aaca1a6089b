"""`hipsmith mcp`, through the protocol's own client."""

import asyncio
import os
import sys

import psutil
from mcp import Client, StdioServerParameters
from workspaces import edit, line_of, new_workspace


def test_an_agent_s_loop_runs_on_one_warm_server(tmp_path):
    template = new_workspace(tmp_path, "minimal").root / "kernels" / "add.hip"
    arguments = ["-m", "hipsmith", "mcp", "--workspace", str(tmp_path)]
    server = StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))

    def workers():
        children = psutil.Process().children(recursive=True)
        return {each.pid for each in children if each.status() != psutil.STATUS_ZOMBIE}

    async def loop(client):
        async def ask(tool, is_error=False, **given):
            result = await client.call_tool(tool, given)
            assert result.is_error == is_error, result.content
            return result.content[0].text

        names = {tool.name for tool in (await client.list_tools()).tools}
        assert names == {"eval", "bench", "profile", "diff", "debug", "lint", "docs"}
        assert "passed: 1 of 1" in await ask("eval", submission="baseline", cases=["100"])
        warm = workers()
        for _ in range(2):
            assert "µs estimated" in await ask("bench", submissions=["baseline"], cases=["4096"])
        assert "1.000" in await ask("diff", submissions=["baseline~1", "baseline"])
        assert "VGPRs" in await ask("profile", submission="baseline", case="4096")
        at = f"add.hip:{line_of(template, '] + ')}"
        assert "v_add_f32" in await ask("debug", submission="baseline", at=at, match="add_f32")

        edit(template, "] + ", "] - ")
        assert (await ask("eval", submission="baseline", cases=["100"])).startswith("exit 1")
        assert workers() == warm
        assert "--force" in await ask("lint", is_error=True, submission="--force")
        assert "agents: Coding agents" in await ask("docs")
        assert "No tool uploads" in await ask("docs", page="agents.md")
        await ask("docs", is_error=True, page="../README")

    async def main():
        async with Client(server) as client:
            await loop(client)

    before = workers()
    asyncio.run(main())
    assert workers() <= before
