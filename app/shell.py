"""The Gradio page: one HTML component, whose markup, styles and scripts are in `page/`."""

import os
from pathlib import Path

import gradio as gr
from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from fastapi.telemetry import TelemetryConfig

PAGE = Path(__file__).with_name("page")
NO_TELEMETRY = TelemetryConfig(auto_configure=False, tracing=False, metrics=False, logs=False)


def mount_page(app: FastAPI) -> None:
    """It takes every path that `app` has no route for yet."""
    for name in [name for name in os.environ if name.startswith("GRADIO_")]:
        del os.environ[name]  # some have no argument that overrides them
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"

    with gr.Blocks(title="MoS Search", analytics_enabled=False, fill_width=True) as blocks:
        gr.HTML(
            (PAGE / "page.html").read_text(encoding="utf-8"),
            js_on_load="import(new URL('/page/main.js', location).href)",
            apply_default_css=False,
        )
    app.mount("/page", StaticFiles(directory=PAGE))
    gr.mount_gradio_app(
        app,
        blocks,
        "/",
        server_name="127.0.0.1",
        theme=gr.themes.Base(font=[gr.themes.LocalFont("IBM Plex Sans"), "sans-serif"], font_mono=["monospace"]),
        footer_links=[],
        run_history=False,
        enable_monitoring=False,
        ssr_mode=False,
        mcp_server=False,
        pwa=False,
        app_kwargs={"telemetry": NO_TELEMETRY},
    )
