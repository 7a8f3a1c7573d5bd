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
        <targetPath>dev/slotrun/internal/launcher</targetPath>
        <includes>
          <include>**/*.py</include>
          <include>**/*.js</include>
          <include>**/*.sh</include>
        </includes>
      </resource>
    </resources>
  </build>
</project>
