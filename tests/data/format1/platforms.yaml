# yaml-language-server: $schema=../schemas/platforms.schema.json
doc: >-
  What CANN tells tiling code about each SoC.
  Arch 2201 keeps 256 bytes of its 192 KiB buffer for itself, and `ub_bytes` is the rest.

platforms:
  # Ascend910B, in Atlas A2 products
  Ascend910B1:       {arch: 2201, aic_cores: 24, aiv_cores: 48, ub_bytes: 196352, lib_workspace_bytes: 16777216}
  Ascend910B2:       {arch: 2201, aic_cores: 24, aiv_cores: 48, ub_bytes: 196352, lib_workspace_bytes: 16777216}
  Ascend910B2C:      {arch: 2201, aic_cores: 24, aiv_cores: 48, ub_bytes: 196352, lib_workspace_bytes: 16777216}
  Ascend910B3:       {arch: 2201, aic_cores: 20, aiv_cores: 40, ub_bytes: 196352, lib_workspace_bytes: 16777216}
  Ascend910B4:       {arch: 2201, aic_cores: 20, aiv_cores: 40, ub_bytes: 196352, lib_workspace_bytes: 16777216}
  Ascend910B4-1:     {arch: 2201, aic_cores: 20, aiv_cores: 40, ub_bytes: 196352, lib_workspace_bytes: 16777216}

  # Ascend910_93, in Atlas A3 products
  Ascend910_9362:    {arch: 2201, aic_cores: 20, aiv_cores: 40, ub_bytes: 196352, lib_workspace_bytes: 16777216}
  Ascend910_9363:    {arch: 2201, aic_cores: 20, aiv_cores: 40, ub_bytes: 196352, lib_workspace_bytes: 16777216}
  Ascend910_9372:    {arch: 2201, aic_cores: 20, aiv_cores: 40, ub_bytes: 196352, lib_workspace_bytes: 16777216}
  Ascend910_9381:    {arch: 2201, aic_cores: 24, aiv_cores: 48, ub_bytes: 196352, lib_workspace_bytes: 16777216}
  Ascend910_9382:    {arch: 2201, aic_cores: 24, aiv_cores: 48, ub_bytes: 196352, lib_workspace_bytes: 16777216}
  Ascend910_9391:    {arch: 2201, aic_cores: 24, aiv_cores: 48, ub_bytes: 196352, lib_workspace_bytes: 16777216}
  Ascend910_9392:    {arch: 2201, aic_cores: 24, aiv_cores: 48, ub_bytes: 196352, lib_workspace_bytes: 16777216}

  # Ascend950
  Ascend950DT_950x:  {arch: 3510, aic_cores:  8, aiv_cores: 16, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950DT_950y:  {arch: 3510, aic_cores:  8, aiv_cores: 16, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950DT_9571:  {arch: 3510, aic_cores: 28, aiv_cores: 56, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950DT_9572:  {arch: 3510, aic_cores: 28, aiv_cores: 56, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950DT_9573:  {arch: 3510, aic_cores: 28, aiv_cores: 56, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950DT_9574:  {arch: 3510, aic_cores: 28, aiv_cores: 56, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950DT_9575:  {arch: 3510, aic_cores: 28, aiv_cores: 56, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950DT_9576:  {arch: 3510, aic_cores: 28, aiv_cores: 56, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950DT_9577:  {arch: 3510, aic_cores: 28, aiv_cores: 56, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950DT_9578:  {arch: 3510, aic_cores: 28, aiv_cores: 56, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950DT_9581:  {arch: 3510, aic_cores: 32, aiv_cores: 64, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950DT_9581x: {arch: 3510, aic_cores: 32, aiv_cores: 64, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950DT_9582:  {arch: 3510, aic_cores: 32, aiv_cores: 64, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950DT_9582x: {arch: 3510, aic_cores: 32, aiv_cores: 64, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950DT_9583:  {arch: 3510, aic_cores: 32, aiv_cores: 64, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950DT_9584:  {arch: 3510, aic_cores: 32, aiv_cores: 64, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950DT_9585:  {arch: 3510, aic_cores: 32, aiv_cores: 64, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950DT_9586:  {arch: 3510, aic_cores: 32, aiv_cores: 64, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950DT_9587:  {arch: 3510, aic_cores: 32, aiv_cores: 64, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950DT_9588:  {arch: 3510, aic_cores: 32, aiv_cores: 64, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950DT_9591:  {arch: 3510, aic_cores: 36, aiv_cores: 72, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950DT_9592:  {arch: 3510, aic_cores: 36, aiv_cores: 72, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950DT_9595:  {arch: 3510, aic_cores: 36, aiv_cores: 72, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950DT_9596:  {arch: 3510, aic_cores: 36, aiv_cores: 72, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950DT_95A1:  {arch: 3510, aic_cores: 36, aiv_cores: 72, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950DT_95A2:  {arch: 3510, aic_cores: 36, aiv_cores: 72, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950PR_950z:  {arch: 3510, aic_cores:  4, aiv_cores:  8, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950PR_9579:  {arch: 3510, aic_cores: 28, aiv_cores: 56, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950PR_957b:  {arch: 3510, aic_cores: 28, aiv_cores: 56, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950PR_957bx: {arch: 3510, aic_cores: 28, aiv_cores: 56, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950PR_957c:  {arch: 3510, aic_cores: 28, aiv_cores: 56, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950PR_957d:  {arch: 3510, aic_cores: 28, aiv_cores: 56, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950PR_9589:  {arch: 3510, aic_cores: 32, aiv_cores: 64, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950PR_958b:  {arch: 3510, aic_cores: 32, aiv_cores: 64, ub_bytes: 253952, lib_workspace_bytes: 16777216}
  Ascend950PR_9599:  {arch: 3510, aic_cores: 36, aiv_cores: 72, ub_bytes: 253952, lib_workspace_bytes: 16777216}
