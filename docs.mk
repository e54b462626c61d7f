# The manual and the API reference as a static site. It reads the sources, and compiles nothing.

SITE := build/docs

.PHONY: docs

# Each warning is an error, so a link to a missing page, heading or file fails the build.
docs: $(VENV)/has-docs
	@scripts/system-packages.sh doxygen
	@rm -rf $(SITE) && mkdir -p $(SITE)
	doxygen docs/site/Doxyfile
	$(BIN)/python scripts/python_reference.py > $(SITE)/python.md
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs/site --doctree-dir $(SITE)/doctrees . $(SITE)/html
	@cp $(SITE)/html/README.html $(SITE)/html/index.html
	@echo "Open $(SITE)/html/index.html"
