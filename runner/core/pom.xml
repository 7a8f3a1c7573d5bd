<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.slotrun</groupId>
    <artifactId>slotrun-parent</artifactId>
    <version>0.1.0</version>
    <relativePath>../../pom.xml</relativePath>
  </parent>

  <artifactId>slotrun-core</artifactId>
  <description>Runs a command confined and collects its value: the Java API.</description>

  <dependencies>
    <dependency>
      <groupId>dev.slotrun</groupId>
      <artifactId>slotrun-egress</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>dev.slotrun</groupId>
      <artifactId>slotrun-launcher</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>dev.slotrun</groupId>
      <artifactId>slotrun-staging</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>com.fasterxml.jackson.core</groupId>
      <artifactId>jackson-databind</artifactId>
    </dependency>
    <dependency>
      <groupId>com.fasterxml.jackson.dataformat</groupId>
      <artifactId>jackson-dataformat-toml</artifactId>
    </dependency>
  </dependencies>
</project>
