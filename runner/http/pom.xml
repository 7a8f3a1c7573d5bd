<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>dev.slotrun</groupId>
    <artifactId>slotrun-parent</artifactId>
    <version>0.1.0</version>
    <relativePath>../../pom.xml</relativePath>
  </parent>

  <artifactId>slotrun-http</artifactId>
  <description>What every listener needs against slow clients: deadlines for headers, bodies and replies.</description>

  <dependencies>
    <dependency>
      <groupId>dev.slotrun</groupId>
      <artifactId>slotrun-core</artifactId>
      <version>${project.version}</version>
    </dependency>
    <dependency>
      <groupId>org.eclipse.jetty</groupId>
      <artifactId>jetty-server</artifactId>
      <version>12.1.15</version>
    </dependency>
  </dependencies>
</project>
