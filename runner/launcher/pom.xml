<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.slotrun</groupId>
    <artifactId>slotrun-parent</artifactId>
    <version>0.1.0</version>
    <relativePath>../../pom.xml</relativePath>
  </parent>

  <artifactId>slotrun-launcher</artifactId>
  <description>The privileged side, which confines commands. Its jar carries programs and no Java.</description>

  <build>
    <resources>
      <resource>
        <directory>src/main/python</directory>
        <targetPath>dev/slotrun/launcher</targetPath>
        <includes>
          <include>**/*.py</include>
        </includes>
      </resource>
    </resources>
  </build>

  <profiles>
    <!-- Elsewhere only the graalpy engine runs, which needs none of this. -->
    <profile>
      <id>native</id>
      <activation>
        <os>
          <name>linux</name>
        </os>
      </activation>
      <build>
        <plugins>
          <plugin>
            <groupId>org.codehaus.mojo</groupId>
            <artifactId>exec-maven-plugin</artifactId>
            <version>3.5.0</version>
            <executions>
              <execution>
                <phase>compile</phase>
                <goals>
                  <goal>exec</goal>
                </goals>
                <configuration>
                  <executable>make</executable>
                  <workingDirectory>src/main/c</workingDirectory>
                  <arguments>
                    <argument>--silent</argument>
                  </arguments>
                </configuration>
              </execution>
            </executions>
          </plugin>
        </plugins>
      </build>
    </profile>
  </profiles>
</project>
