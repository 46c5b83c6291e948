"""Setting the width of a page, which may be less than a browser's narrowest window."""


def resize(browser, width):
    screen = {"width": width, "height": 800}
    if browser.name == "firefox":
        browser.browsing_context.set_viewport(
            context=browser.current_window_handle, viewport=screen
        )
    else:
        screen |= {"deviceScaleFactor": 1, "mobile": False}
        browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
