# The Java client. `make java` leaves its jar, with the two that it needs, in $(BUILD)/java/lib.

JAVA_BUILD := $(BUILD)/java
JAVA_JAR := $(JAVA_BUILD)/lib/ncservice-$(VERSION).jar
JAVA_SOURCES := clients/java/pom.xml $(shell find clients/java/src -name '*.java') \
                $(wildcard $(addsuffix /*.java,examples/fridge tests/languages tests/soak bench/languages))
JAVA_PROTOS := schemas/fridge.proto tests/languages/matrix.proto bench/languages/status.proto \
               $(wildcard clients/java/src/test/proto/*.proto)
JAVA_MESSAGES := $(BUILD)/gen/java/generated.ok
MAVEN_REPOSITORY ?= $(abspath $(BUILD))/maven
# Maven ends before the optimizing compiler could pay for itself.
MAVEN = MAVEN_OPTS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Djansi.noreset=true $$MAVEN_OPTS" \
        mvn --batch-mode --quiet --file clients/java/pom.xml -Dexec.skip \
        -Dmaven.repo.local='$(MAVEN_REPOSITORY)' -Dncs.build='$(abspath $(BUILD))'

# A JDK or a Maven from elsewhere will do.
PACKAGES_FOR_java := $(if $(shell command -v javac),,default-jdk-headless) \
                     $(if $(shell command -v mvn),,maven)
PACKAGES_FOR_lint-java := $(PACKAGES_FOR_java)
PACKAGES_FOR_lint += $(PACKAGES_FOR_java)
PACKAGES_FOR_bench += $(if $(filter java,$(BENCH_LANGUAGES)),$(PACKAGES_FOR_java))

.PHONY: java java-inputs lint-java

java: $(JAVA_JAR)

# What Maven asks for when it is run by itself. It knows the folder by an absolute path, which would
# not match the names in the compiler's lists of headers.
java-inputs:
	@$(MAKE) --no-print-directory BUILD='$(shell realpath -m --relative-base=. '$(BUILD_FROM_MAVEN)')' \
	    java-prerequisites

.PHONY: java-prerequisites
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

# $(call java_launcher,CLASS) writes a script that runs it with the jar.
define java_launcher
	@mkdir -p $(@D)
	@printf '#!/bin/sh\nexec java -cp "%s/lib/*:%s/test-classes" %s "$$@"\n' \
	    '$(abspath $(JAVA_BUILD))' '$(abspath $(JAVA_BUILD))' $(1) >$@
	@chmod +x $@
endef

$(BUILD)/tests/languages/peer-java: $(JAVA_JAR)
	$(call java_launcher,Peer)

$(BUILD)/bench/worker-java: $(JAVA_JAR)
	$(call java_launcher,Worker)

lint: lint-java
lint-java: $(JAVA_MESSAGES) | wanted-packages
	@echo "javac -Xlint:all -Werror"
	@$(MAVEN) -Dncs.output='$(abspath $(BUILD))/java-lint' -Dmaven.resources.skip \
	    -Dmaven.compiler.failOnWarning test-compile

# A JVM cannot load a library that was built with a sanitizer.
ifeq ($(SANITIZE),)
PACKAGES_FOR_test += $(PACKAGES_FOR_java)
MORE_TESTS += tests/run-junit
endif

tests/run-junit tests/release/java.sh: | $(JAVA_JAR)
test: export MAVEN_REPOSITORY := $(MAVEN_REPOSITORY)
