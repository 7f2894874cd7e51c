# WiC if it is at hand or can be downloaded, else the sample pairs.
name: auto
