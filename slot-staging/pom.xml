<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.slotrun</groupId>
    <artifactId>slotrun-parent</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>slotrun-staging</artifactId>
  <description>Files only: the run area, helper staging and result collection.</description>

  <dependencies>
    <dependency>
      <groupId>dev.slotrun</groupId>
      <artifactId>slotrun-base</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>com.google.jimfs</groupId>
      <artifactId>jimfs</artifactId>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <resources>
      <resource>
        <directory>../helper-python</directory>
        <targetPath>dev/slotrun/staging</targetPath>
        <includes>
          <include>agentworks_output/__init__.py</include>
        </includes>
      </resource>
    </resources>
  </build>
</project>
