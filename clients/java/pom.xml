<?xml version="1.0" encoding="UTF-8"?>
<!-- The Java client. It has make build libncs, and leaves its own results in build/java. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <groupId>ncservice</groupId>
  <artifactId>ncservice</artifactId>
  <version>0.2.0</version>
  <description>The Java client of ncservice: typed events through named channels</description>

  <properties>
    <ncs.root>${project.basedir}/../..</ncs.root>
    <!-- The Makefile's BUILD, as an absolute path. -->
    <ncs.build>${ncs.root}/build</ncs.build>
    <ncs.output>${ncs.build}/java</ncs.output>
    <jna.version>5.17.0</jna.version>
    <!-- Generated code needs a runtime at least as new as its protoc, so programs may raise this. -->
    <protobuf.version>3.25.8</protobuf.version>
    <maven.compiler.release>17</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
  </properties>

  <dependencies>
    <dependency>
      <groupId>net.java.dev.jna</groupId>
      <artifactId>jna</artifactId>
      <version>${jna.version}</version>
    </dependency>
    <dependency>
      <groupId>com.google.protobuf</groupId>
      <artifactId>protobuf-java</artifactId>
      <version>${protobuf.version}</version>
    </dependency>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <version>5.14.2</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <directory>${ncs.output}</directory>
    <resources>
      <resource>
        <directory>${ncs.build}/lib</directory>
        <includes><include>libncs.so.0</include></includes>
        <targetPath>ncservice/linux-${os.arch}</targetPath>
      </resource>
    </resources>

    <plugins>
      <plugin>
        <groupId>org.codehaus.mojo</groupId>
        <artifactId>exec-maven-plugin</artifactId>
        <version>3.5.1</version>
        <executions>
          <execution>
            <id>libncs</id>
            <phase>generate-resources</phase>
            <goals><goal>exec</goal></goals>
            <configuration>
              <executable>make</executable>
              <workingDirectory>${ncs.root}</workingDirectory>
              <arguments>
                <argument>BUILD_FROM_MAVEN=${ncs.build}</argument>
                <argument>java-inputs</argument>
              </arguments>
            </configuration>
          </execution>
        </executions>
      </plugin>

      <plugin>
        <artifactId>maven-resources-plugin</artifactId>
        <version>3.3.1</version>
        <executions>
          <!-- For programs that are run with a plain class path. -->
          <execution>
            <id>libraries</id>
            <phase>package</phase>
            <goals><goal>copy-resources</goal></goals>
            <configuration>
              <outputDirectory>${ncs.output}/lib</outputDirectory>
              <resources>
                <resource>
                  <directory>${settings.localRepository}/net/java/dev/jna/jna/${jna.version}</directory>
                  <includes><include>jna-${jna.version}.jar</include></includes>
                </resource>
                <resource>
                  <directory>${settings.localRepository}/com/google/protobuf/protobuf-java/${protobuf.version}</directory>
                  <includes><include>protobuf-java-${protobuf.version}.jar</include></includes>
                </resource>
              </resources>
            </configuration>
          </execution>
        </executions>
      </plugin>

      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.14.0</version>
        <configuration>
          <proc>none</proc>
          <compilerArgs>
            <arg>-Xlint:all</arg>
            <arg>-Xdoclint:all,-missing</arg>
          </compilerArgs>
        </configuration>
        <executions>
          <!-- Apart from the tests, as protoc's code is not ours to lint. -->
          <execution>
            <id>messages</id>
            <phase>process-test-resources</phase>
            <goals><goal>testCompile</goal></goals>
            <configuration>
              <compileSourceRoots><root>${ncs.build}/gen/java</root></compileSourceRoots>
              <compilerArgs combine.self="override"><arg>-nowarn</arg></compilerArgs>
              <failOnWarning>false</failOnWarning>
            </configuration>
          </execution>
          <execution>
            <id>default-testCompile</id>
            <configuration>
              <compileSourceRoots>
                <root>${project.build.testSourceDirectory}</root>
                <root>${ncs.root}/examples/fridge</root>
                <root>${ncs.root}/tests/languages</root>
                <root>${ncs.root}/tests/soak</root>
                <root>${ncs.root}/bench/languages</root>
              </compileSourceRoots>
            </configuration>
          </execution>
        </executions>
      </plugin>

      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.5.3</version>
        <configuration>
          <!-- A default that is not UTF-8, so that any use of it shows. -->
          <argLine>-Dfile.encoding=ISO-8859-1 -XX:TieredStopAtLevel=1</argLine>
          <systemPropertyVariables>
            <ncs.build>${ncs.build}</ncs.build>
            <ncs.version>${project.version}</ncs.version>
            <junit.jupiter.execution.timeout.default>120s</junit.jupiter.execution.timeout.default>
          </systemPropertyVariables>
        </configuration>
      </plugin>

      <plugin>
        <artifactId>maven-jar-plugin</artifactId>
        <version>3.4.2</version>
        <configuration>
          <outputDirectory>${ncs.output}/lib</outputDirectory>
          <archive>
            <manifestEntries>
              <Automatic-Module-Name>ncservice</Automatic-Module-Name>
            </manifestEntries>
          </archive>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
