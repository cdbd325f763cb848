library Halves;
{$mode objfpc}

function Work(n: integer): integer; cdecl;
begin                                           // calls: 1
  Result := 0;                                  // count: 1
  while n > 0 do                                // count: 5; loop: 1 entries, 4 trips
  begin
    n := n div 2;                               // count: 4
    Result := Result + 1;                       // count: 4
  end;
end;

exports Work name 'work';

begin
end.
