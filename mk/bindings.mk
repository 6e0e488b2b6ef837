# How code in C++, Python and Java is built. `make java` leaves the Java client's jar, with the two
# that it needs, in $(BUILD)/java/lib. The C++ client is one header, which `make` copies.

LANGUAGES := c cpp python java
# The messages of the programs that exist in every language.
SHARED_PROTOS := schemas/fridge.proto tests/languages/matrix.proto bench/languages/status.proto

# C++

CXXFLAGS ?= $(CFLAGS)
CXX_WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wvla
CXX_COMPILE = $(CXX) -std=c++17 -pthread $(CXX_WARNINGS) $(INCLUDES) $(SANITIZER_FLAGS) \
              $(CPPFLAGS) $(CXXFLAGS)
cxx_objects = $(patsubst %.cpp,$(BUILD)/obj/%.cpp.o,$(1))
cxx_generated = $(patsubst %.proto,$(BUILD)/gen/%.pb.o,$(1))
cxx_headers = $(patsubst %.proto,$(BUILD)/gen/%.pb.h,$(1))

$(BUILD)/gen/%.pb.cc $(BUILD)/gen/%.pb.h: %.proto | $(DEPENDENCIES)
	@mkdir -p $(@D)
	@echo "GEN  $< for C++"
	@protoc --proto_path=$(<D) --cpp_out=$(@D) $<

$(BUILD)/gen/%.pb.o: $(BUILD)/gen/%.pb.cc
	@echo "CXX  $<"
	@$(CXX_COMPILE) -c $< -o $@

$(BUILD)/obj/%.cpp.o: %.cpp | $(DEPENDENCIES) $(PUBLIC_HEADERS)
	@mkdir -p $(@D)
	@echo "CXX  $<"
	@$(CXX_COMPILE) -MMD -MP -c $< -o $@

define link_cxx_program
	@mkdir -p $(@D)
	@echo "LINK $@"
	@$(CXX) -pthread $(SANITIZER_FLAGS) $(CXXFLAGS) $(LDFLAGS) -Wl,--as-needed $(filter %.o,$^) \
	    $(USE_LIBNCS_BELOW) $(shell pkg-config --libs protobuf) $(1) -o $@
endef

# Python

PYTHON ?= python3
PYTHON_BUILD := $(BUILD)/python
PYTHON_VENV := $(PYTHON_BUILD)/venv
PYTHON_PACKAGE := $(wildcard $(addprefix clients/python/,*.py *.toml ncservice/*.py* \
                      pytest_ncservice/*.py ncservice_programs/*.py ncservice_programs/tools/*))
PYTHON_PROTOS := $(SHARED_PROTOS) $(wildcard tests/python/*.proto)
PYTHON_GENERATED := $(patsubst %.proto,$(PYTHON_BUILD)/gen/%_pb2.py,$(notdir $(PYTHON_PROTOS)))
# What a script from python_launcher needs.
PYTHON_RUNTIME := $(PYTHON_VENV)/installed $(PYTHON_GENERATED) mk/bindings.mk
PIP := -m pip --quiet --disable-pip-version-check

# What a wheel holds. pip builds only the first on a host that lacks what the programs need.
.PHONY: python-library python-programs
python-library: $(LIBNCS).$(SOVERSION)
python-programs: python-library $(PROGRAMS)

# Makes a virtual environment in the target's folder, with the requirements that it depends on.
define make_venv
	@echo "Installing $< from PyPI into $(@D)"
	@$(PYTHON) -m venv --clear $(@D)
	@$(@D)/bin/python $(PIP) install --requirement $<
	@touch $@
endef

$(PYTHON_VENV)/ready: clients/python/requirements-test.txt | wanted-packages
	$(make_venv)

# Tests and benchmarks use the package as pip installs it, with this build's libncs inside.
$(PYTHON_VENV)/installed: $(PYTHON_VENV)/ready $(PYTHON_PACKAGE) $(LIBNCS).$(SOVERSION)
	@echo "PIP  clients/python"
	@NCS_LIBRARY='$(abspath $(LIBNCS).$(SOVERSION))' PYTHONDONTWRITEBYTECODE=1 $(@D)/bin/python \
	    $(PIP) install --no-build-isolation --no-deps --force-reinstall ./clients/python
	@touch $@

$(PYTHON_GENERATED): $(PYTHON_BUILD)/gen/%_pb2.py: $$(filter $$(PERCENT)/$$*.proto,$(PYTHON_PROTOS)) \
        | $(DEPENDENCIES)
	@mkdir -p $(@D)
	@echo "GEN  $@"
	@protoc --proto_path=$(<D) --python_out=$(@D) --pyi_out=$(@D) $<
PERCENT := %

# $(call python_launcher,ARGUMENTS) writes a script that runs Python with them and the client.
define python_launcher
	@mkdir -p $(@D)
	@printf '#!/bin/sh\nPYTHONPATH=%s PYTHONDONTWRITEBYTECODE=1 exec %s "$$@"\n' \
	    '$(abspath $(PYTHON_BUILD)/gen)' '$(abspath $(PYTHON_VENV))/bin/python $(1)' >$@
	@chmod +x $@
endef

# Java

JAVA_BUILD := $(BUILD)/java
JAVA_JAR := $(JAVA_BUILD)/lib/ncservice-$(VERSION).jar
JAVA_SOURCES := clients/java/pom.xml $(shell find clients/java/src -name '*.java') \
                $(wildcard $(addsuffix /*.java,examples/fridge tests/languages tests/soak bench/languages))
JAVA_PROTOS := $(SHARED_PROTOS) $(wildcard clients/java/src/test/proto/*.proto)
JAVA_MESSAGES := $(BUILD)/gen/java/generated.ok
MAVEN_REPOSITORY ?= $(abspath $(BUILD))/maven
# Maven ends before the optimizing compiler could pay for itself.
MAVEN = MAVEN_OPTS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Djansi.noreset=true $$MAVEN_OPTS" \
        mvn --batch-mode --quiet --file clients/java/pom.xml -Dexec.skip \
        -Dmaven.repo.local='$(MAVEN_REPOSITORY)' -Dncs.build='$(abspath $(BUILD))'

.PHONY: java java-inputs java-prerequisites
java: $(JAVA_JAR)

# What Maven asks for when it is run by itself. It knows the folder by an absolute path, which would
# not match the names in the compiler's lists of headers.
java-inputs:
	@$(MAKE) --no-print-directory BUILD='$(shell realpath -m --relative-base=. '$(BUILD_FROM_MAVEN)')' \
	    java-prerequisites

java-prerequisites: $(LIBNCS) $(PROGRAMS) $(PUBLIC_HEADERS) $(JAVA_MESSAGES)

$(JAVA_MESSAGES): $(JAVA_PROTOS) | $(DEPENDENCIES)
	@rm -rf $(@D)
	@mkdir -p $(@D)
	@echo "GEN  $(@D)"
	@protoc $(addprefix --proto_path=,$(sort $(dir $^))) --java_out=$(@D) $^
	@touch $@

$(JAVA_JAR): $(JAVA_SOURCES) $(JAVA_MESSAGES) $(LIBNCS).$(SOVERSION) | wanted-packages
	@echo "MVN  $@"
	@rm -rf $(@D)
	@$(MAVEN) -DskipTests package

# $(call java_launcher,CLASS) writes a script that runs it with the jar. A second argument, which
# ends in a colon, goes first on the class path.
define java_launcher
	@mkdir -p $(@D)
	@printf '#!/bin/sh\nexec java -cp "$(2)%s/lib/*:%s/test-classes" %s "$$@"\n' \
	    '$(abspath $(JAVA_BUILD))' '$(abspath $(JAVA_BUILD))' $(1) >$@
	@chmod +x $@
endef
